"""Stand-ins for chat services and a real mail server, all on loopback.

Apprise has the hosts of most services built in. `Chats` poses as the HTTPS proxy, answers for those
hosts itself, and never opens a connection. Each stand-in refuses a request that is not shaped as
its service documents, and keeps the text of one that is.
"""

import base64
import email
import email.policy
import hmac
import json
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from aiosmtpd.controller import Controller

from oncegate.adapters.certificates import self_signed
from tests.support.waiting import free_port

TOKEN = "hushhush0token"
DINGTALK_SECRET = "hushsigning"
_TEAMS_HOST = "default0a.1b.environment.api.powerplatform.com"
TEAMS_URL = (
    f"https://{_TEAMS_HOST}:443/powerautomate/automations/direct/workflows/flow1/triggers/manual"
    f"/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig={TOKEN}"
)

# Installed in every Python process that a test starts, in case one ignores the proxy.
_LOOPBACK_ONLY = """
import sys

def refuse(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in (None, "127.0.0.1", "localhost"):
        raise OSError("Tests may reach only loopback.")

sys.addaudithook(refuse)
"""


def slack(path, query, body):
    assert path.startswith("/services/T0/B0/")
    if not path.endswith(TOKEN):
        return 404, "no_service", None
    parts = [body.get("text", "")]
    for attachment in body.get("attachments", []):
        parts += [attachment.get("title", ""), attachment["text"]]
    return 200, "ok", "\n".join(parts)


def teams(path, query, body):
    """The older path, without /powerautomate and with the version 2016-06-01, is retired."""
    assert path == urlsplit(TEAMS_URL).path
    assert query["api-version"] == "1"
    assert (query["sig"], body["type"]) == (TOKEN, "message")
    [attachment] = body["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    card = attachment["content"]
    assert (card["type"], bool(card["version"])) == ("AdaptiveCard", True)
    return 202, "", "\n".join(part["text"] for part in card["body"] if part["type"] == "TextBlock")


def ntfy(path, query, body):
    assert (path, body["topic"]) == ("/", TOKEN)
    assert len(body["message"].encode()) <= 4096
    return 200, {"event": "message"}, f"{body['title']}\n{body['message']}"


def feishu(path, query, body):
    if path.rstrip("/") != f"/open-apis/bot/v2/hook/{TOKEN}":
        return 200, {"code": 19001, "msg": f"token invalid: {path}"}, None
    assert body["msg_type"] == "text"
    return 200, {"code": 0, "msg": "success"}, body["content"]["text"]


def dingtalk(path, query, body):
    assert (path, body["msgtype"], body["at"]["isAtAll"]) == ("/robot/send", "text", False)
    if query["access_token"] != TOKEN:
        return 200, {"errcode": 300001, "errmsg": f"no token {query['access_token']}"}, None
    signed = f"{query['timestamp']}\n{DINGTALK_SECRET}".encode()
    signature = base64.b64encode(hmac.digest(DINGTALK_SECRET.encode(), signed, "sha256")).decode()
    assert query["sign"] == signature
    return 200, {"errcode": 0, "errmsg": "ok"}, body["text"]["content"]


def wecom(path, query, body):
    assert (path, body["msgtype"]) == ("/cgi-bin/webhook/send", "text")
    assert len(body["text"]["content"].encode()) <= 2048
    if query["key"] != TOKEN:
        return 200, {"errcode": 93000, "errmsg": "invalid webhook url"}, None
    return 200, {"errcode": 0, "errmsg": "ok"}, body["text"]["content"]


SERVICES = {
    "hooks.slack.com": slack,
    _TEAMS_HOST: teams,
    "ntfy.invalid": ntfy,
    "open.feishu.cn": feishu,
    "oapi.dingtalk.com": dingtalk,
    "qyapi.weixin.qq.com": wecom,
}


class Chats(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.texts = []
        certificate, key = self_signed(SERVICES, datetime.now(UTC), timedelta(days=1))
        (folder / "chats.pem").write_text(certificate)
        (folder / "chats.key").write_text(key.value)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(folder / "chats.pem", folder / "chats.key")
        (folder / "sitecustomize.py").write_text(_LOOPBACK_ONLY)
        proxy = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            **dict.fromkeys(("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"), proxy),
            **dict.fromkeys(("no_proxy", "NO_PROXY"), ""),
            "REQUESTS_CA_BUNDLE": str(folder / "chats.pem"),
            "PYTHONPATH": str(folder),
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)

    def do_POST(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            assert self.headers.get_content_type() == "application/json"
            service = SERVICES[self.headers["Host"].removesuffix(":443")]
            status, answer, text = service(
                address.path, dict(parse_qsl(address.query)), json.loads(body)
            )
        except (AssertionError, LookupError, ValueError):
            status, answer, text = 400, "invalid_payload", None
        if text:
            self.server.texts.append(text)
        data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Mailbox:
    def __init__(self, port):
        self.mails, self.recipients = [], []
        self.url = f"mailto://127.0.0.1:{port}?from=gate@shop.invalid&to=ops@shop.invalid"

    async def handle_DATA(self, server, session, envelope):
        self.recipients += envelope.rcpt_tos
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def mail_server(**options):
    mailbox = Mailbox(port := free_port())
    server = Controller(
        mailbox, "127.0.0.1", port, server_hostname="localhost", ready_timeout=60, **options
    )
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
