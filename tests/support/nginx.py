"""The nginx files of deployment.md, with their paths and ports made local."""

import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx2

from oncegate.adapters.certificates import self_signed
from tests.support.docs import block
from tests.support.waiting import eventually, free_port

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
CALLER = "127.0.0.9"


def certify(folder):
    cert, key = self_signed(["127.0.0.1"], datetime.now(UTC), timedelta(days=1))
    (folder / "cert.pem").write_text(cert)
    (folder / "key.pem").write_text(key.value)


def localised(title, changes):
    text = block("deployment.md", title)
    for old, new in changes.items():
        text = text.replace(old, str(new))
    return text


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(folder, title, gate_port, upstream="http://127.0.0.1:1", port=None):
    """Runs one of the files, with a certificate from `certify`. It yields a caller."""
    port = port or free_port()
    changes = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/gate": folder,
        "127.0.0.1:8080": f"127.0.0.1:{gate_port}",
        "http://127.0.0.1:9000": upstream,
    }
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    paths = " ".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
        f"http {{ access_log off; {paths} {localised(title, changes)} }}"
    )
    process = subprocess.Popen([NGINX, "-e", "stderr", "-c", folder / "nginx.conf"])
    try:
        eventually(lambda: process.poll() is not None or is_open(port))
        assert process.poll() is None
        trust = ssl.create_default_context(cafile=folder / "cert.pem")
        transport = httpx2.HTTPTransport(verify=trust, local_address=CALLER)
        url = f"https://127.0.0.1:{port}"
        with httpx2.Client(base_url=url, transport=transport, timeout=30) as caller:
            yield caller
    finally:
        process.kill()
        process.wait()
