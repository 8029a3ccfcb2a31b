"""A program that sends alerts. It imports nothing of the gate's, and loads Apprise only once.

Its stdin is a socket, on which the gate passes it a connection for each alert. It forks for that
connection, which takes milliseconds, so a send that hangs delays no other and can be ended. The
fork reads the alert as a line of JSON, and answers either null or why the alert failed. That cause
is made of our own words and of numbers, because any other text could quote the URL.
"""

import ipaddress
import json
import logging
import os
import signal
import smtplib
import socket
import ssl
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import apprise
import requests

# These services answer 200 to a message that they refuse, with an error number in this field.
_ERROR_FIELDS = {
    "oapi.dingtalk.com": "errcode",
    "qyapi.weixin.qq.com": "errcode",
    "open.feishu.cn": "code",
    "open.larksuite.com": "code",
}


class Witness(logging.Handler):
    """Records why a send failed, because Apprise returns only true or false."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.refusal: str | None = None
        """A failure that Apprise may have taken for a success."""
        self.cause = "the service refused it"

    def emit(self, record: logging.LogRecord) -> None:
        # Apprise logs a warning while it handles an error, so the error can be seen from here.
        if error := sys.exception():
            self.cause = _cause(error) or self.cause

    def watch_requests(self) -> None:
        """Patch `requests` to inspect every response. No other code runs in this process."""
        send = requests.Session.send

        def watched(session: requests.Session, request: Any, **options: Any) -> requests.Response:
            host = urlsplit(request.url).hostname or ""
            options["allow_redirects"] = False  # A redirect would take the token elsewhere.
            if _is_loopback(host):
                options["proxies"] = {}
            if host == "oapi.dingtalk.com":  # Apprise URL-encodes its signature twice.
                request.url = request.url.replace("%25", "%")
            answer = send(session, request, **options)
            self._judge(host, answer)
            return answer

        requests.Session.send = watched  # type: ignore[method-assign, assignment]

    def _judge(self, host: str, answer: requests.Response) -> None:
        if answer.is_redirect:
            self.refusal = f"it answered {answer.status_code}; redirects are not followed"
        elif not answer.ok:
            self.cause = f"it answered {answer.status_code}"
        elif field := _ERROR_FIELDS.get(host):
            try:
                if number := int(answer.json().get(field, 0)):
                    self.refusal = f"it answered {answer.status_code} with the error {number}"
            except (AttributeError, TypeError, ValueError):
                self.refusal = f"it answered {answer.status_code}, but not as that service does"


def send(url: str, title: str, bodies: Sequence[str], severity: str) -> str | None:
    witness = Witness()
    witness.watch_requests()
    logging.getLogger("apprise").addHandler(witness)
    asset = apprise.AppriseAsset(app_id="Oncegate", app_desc="Oncegate", async_mode=False)
    if (service := apprise.Apprise.instantiate(url, asset)) is None:
        return "Apprise does not accept the URL"
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE  # A service may refuse a long text.
    if service.body_max_line_count > 0:  # Apprise would drop the last lines.
        bodies = [" | ".join(filter(None, each.split("\n"))) for each in bodies]
    body = bodies[0]
    if service.overflow_mode == apprise.OverflowMode.TRUNCATE:
        body = next((each for each in bodies if _fits(service, title, each)), bodies[-1])
    # Declared as text, the body is escaped for services that would read it as markup.
    sent = apprise.Apprise(service, asset).notify(body, title, severity, body_format="text")
    return witness.refusal or (None if sent else witness.cause)


def _fits(service: apprise.NotifyBase, title: str, body: str) -> bool:
    """Whether the service carries the whole text, once Apprise has escaped it and added the title.

    Apprise would cut off the end, which says the most. So it is asked to split the text, with
    sending switched off, and the text fits if that gives one piece.
    """
    pieces: list[str] = []
    vars(service)["send"] = lambda body, **_: pieces.append(body)
    apprise.NotifyBase.notify(service, body, title, overflow="split", body_format="text")
    del vars(service)["send"]
    return len(pieces) == 1


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


def _cause(error: BaseException | None) -> str | None:
    while error:
        match error:
            case smtplib.SMTPResponseException(smtp_code=code):
                return f"the mail server answered {code}"
            case smtplib.SMTPRecipientsRefused():
                return "the mail server refused the recipient"
            case smtplib.SMTPNotSupportedError():
                return "the mail server does not offer the TLS or the login that the URL asks for"
            case ssl.SSLCertVerificationError():
                return "its certificate was refused"
            case ssl.SSLError():
                return "TLS failed"
            case socket.gaierror():
                return "the host was not found"
            case TimeoutError():
                return "it did not answer in time"
            case OSError(errno=int(number)):
                return os.strerror(number).lower()
        error = error.__cause__ or error.__context__
    return None


def _answer(connection: socket.socket) -> None:
    def exit_when_abandoned() -> None:
        with suppress(OSError):
            connection.recv(1)  # It returns when the gate gives up on the send, or dies.
        os._exit(1)

    order = json.loads(connection.makefile("rb").readline())
    signal.alarm(order.pop("seconds"))  # in case a fork of the gate keeps the connection open
    threading.Thread(target=exit_when_abandoned, daemon=True).start()
    connection.sendall(json.dumps(send(**order)).encode() + b"\n")


def serve(control: socket.socket) -> None:
    """It returns when the gate closes *control*, or dies."""
    apprise.Apprise.instantiate("json://localhost")  # This loads every plugin, and sends nothing.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system reaps the forks.
    control.setblocking(True)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            if os.fork() == 0:
                try:
                    control.close()
                    connection.setblocking(True)
                    _answer(connection)
                finally:
                    os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=sys.stdin.fileno()))
