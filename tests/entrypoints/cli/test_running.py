"""What `serve`, `worker`, `quickstart` and `tls` do before anything is served."""

import os
import socket
import stat
import sys
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization

SELF_SIGNED = "tls", "self-signed", "--host", "localhost"


@pytest.fixture
def unbound(monkeypatch):
    """So that a refusal which fails to come opens no port."""

    def bind(*arguments, **_):
        pytest.fail(f"It tried to listen on {arguments}.")

    monkeypatch.setattr(socket, "create_server", bind)


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        yield busy.getsockname()[1]


@pytest.mark.parametrize("host", ["0.0.0.0", "0", "::", "[::]", "192.0.2.1"])
def test_plain_http_is_refused_beyond_loopback(cli, unbound, host):
    assert "--tls-cert and --tls-key" in cli("serve", "--host", host).refused()


def test_a_name_must_resolve_to_loopback_only(cli, unbound, monkeypatch):
    found = [(socket.AF_INET, 1, 6, "", (each, 0)) for each in ("127.0.0.1", "192.0.2.1")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    assert "not a loopback" in cli("serve", "--host", "localhost").refused()


def test_tls_files_are_judged_before_binding(cli, unbound, tmp_path):
    cert, key = cli.json(*SELF_SIGNED).values()
    other_key = cli.json(*SELF_SIGNED, "--dir", tmp_path)["key"]
    locked = tmp_path / "locked.pem"
    locked.write_bytes(
        serialization.load_pem_private_key(Path(key).read_bytes(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"a passphrase"),
        )
    )
    for flags, said in [
        (["--tls-cert", cert], "both"),
        (["--tls-key", key], "both"),
        (["--tls-cert", cert, "--tls-key", tmp_path / "gone.pem"], "gone.pem: No such file"),
        (["--tls-cert", tmp_path, "--tls-key", key], "directory"),
        (["--tls-cert", key, "--tls-key", cert], "PEM"),
        (["--tls-cert", cert, "--tls-key", other_key], "mismatch"),
        (["--tls-cert", cert, "--tls-key", locked], "passphrase"),
    ]:
        for host in "127.0.0.1", "0.0.0.0":
            assert said in cli("serve", "--host", host, *flags).refused()


def test_several_processes_need_redis(cli, unbound):
    assert "redis_url" in cli("serve", "--workers", 2).refused()


def test_a_busy_port_stops_quickstart_before_it_makes_anything(cli, busy_port, tmp_path):
    assert "in use" in cli("serve", "--port", busy_port).refused()
    cli.home = tmp_path / "new"
    assert f"Port {busy_port} " in cli("quickstart", "--port", busy_port).refused()
    assert not cli.home.exists()


def test_a_socket_replaces_no_file_and_no_live_server(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("kept")
    with socket.socket(socket.AF_UNIX) as live:
        live.bind("live")
        live.listen()
        for name in "file", "live":
            assert "in use" in cli("serve", "--socket", name).refused()
    assert Path("file").read_text() == "kept"
    assert "--port" in cli("serve", "--socket", "new", "--port", 1).refused(2)


def test_a_wrong_app_is_named(cli, unbound, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    Path("wrong_shop.py").write_text("import oncegate\ngate = oncegate.Gate.open('home')")
    Path("broken_shop.py").write_text("import a_missing_dependency")
    assert "like shop.main:gate" in cli("serve", "--app", "wrong_shop.py").refused(2)
    assert "no module no_shop.main" in cli("serve", "--app", "no_shop.main:gate").refused()
    assert "nothing named door" in cli("serve", "--app", "wrong_shop:door").refused()
    assert "not a Gate" in cli("serve", "--app", "wrong_shop:oncegate").refused()
    for option in "--tenant", "--home":
        said = cli(option, "other", "serve", "--app", "wrong_shop:gate").refused()
        assert f"leave out {option}" in said
    with pytest.raises(ModuleNotFoundError, match="a_missing_dependency"):
        cli("serve", "--app", "broken_shop:gate")


def test_a_self_signed_certificate_names_its_hosts_and_is_never_replaced(cli):
    made = cli.json(*SELF_SIGNED, "--host", "[::1]", "--host", " Gate.Example ", "--expires", "9d")
    cert, key = Path(made["cert"]), Path(made["key"])
    certificate = x509.load_pem_x509_certificate(before := cert.read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert [str(name.value) for name in names] == ["localhost", "::1", "gate.example"]
    assert (certificate.not_valid_after_utc - certificate.not_valid_before_utc).days == 9
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    key.unlink()
    assert "exists" in cli(*SELF_SIGNED).refused()
    assert (cert.read_bytes(), key.exists()) == (before, False)


@pytest.mark.parametrize("host", ["", "https://gate.example", "gate:8443", "bücher.example"])
def test_a_certificate_needs_a_host_name(cli, home, host):
    assert "host name" in cli("tls", "self-signed", "--host", host).refused()
    assert not list(home.glob("*.pem"))
