"""Alerts, sent by Apprise in one long-lived process of its own.

Apprise is large, writes tokens to its log, and cannot stop a send that hangs. In a child process
it costs the gate no memory, its log goes nowhere, and a send can be ended.
"""

import json
import math
import os
import re
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qs, unquote

from oncegate.adapters.notifiers.webhook import no_answer
from oncegate.adapters.outbound.environment import inherited, reveal
from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.alerts.alerts import Alert
from oncegate.domain.alerts.deliveries import SendResult
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.receivers import AlertReceiver, service
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret

DEADLINE = 25.0
"""Seconds for one send, including loading Apprise. Keep it below `deliveries.IN_FLIGHT`."""

MISSING_EXTRA = message(
    "alerts_extra_missing", "Sending alerts needs the extra 'oncegate[alerts]'; install it."
)

_PROGRAM = Path(__file__).with_name("apprise_child.py")
# What Python, TLS and proxies need. The gate's own secrets stay out of the child's environment.
_PASSED_ON = (
    *("PYTHONPATH", "PYTHONHOME", "LIBRARY_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "_CA_BUNDLE", "_PROXY"),
)


def installed() -> bool:
    return find_spec("apprise") is not None


def address(receiver: AlertReceiver) -> Secret:
    if not installed():
        raise Failure(MISSING_EXTRA)
    url = Secret(reveal(receiver.to).strip())
    try:
        scheme = service(url)
    except Invalid:
        raise Failure(
            message(
                "alert_url_malformed",
                "%(source)s must hold one Apprise URL, which starts like slack:// or mailtos://.",
                source=receiver.origin,
            )
        ) from None
    _check_form(url, receiver.origin, is_mail=scheme in ("mailto", "mailtos"))
    return url


def _check_form(url: Secret, source: str, *, is_mail: bool) -> None:
    """Refuse what Apprise misreads silently. It can even take part of a password for the host."""
    location, _, query = url.value.partition("://")[2].partition("?")
    authority, _, path = location.partition("/")
    host = authority.rpartition("@")[2]
    cut_short = "#" in authority or not re.fullmatch(r"(\[.*\]|[^:]*)(:[0-9]*)?", host)
    if authority.count("@") > 1 or (is_mail and cut_short):
        raise Failure(
            message(
                "alert_login_unescaped",
                "The login in %(source)s holds a character that ends it early. In a user name "
                "or password, write @ as %%40, / as %%2F, ? as %%3F and # as %%23.",
                source=source,
            )
        )
    recipients = unquote(path).strip("/") + "".join(parse_qs(query).get("to", ()))
    if is_mail and recipients and "@" not in recipients:
        raise Failure(
            message(
                "alert_recipient_incomplete",
                "The recipient in %(source)s needs a domain, as in to=root@localhost.",
                source=source,
            )
        )


class Sender:
    """The process that has Apprise loaded. It starts with the first alert, and again if it dies."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._stop: Callable[[], object] = lambda: None

    def ask(self, order: Mapping[str, object], seconds: float) -> str | None:
        """Send one alert, and return why it failed. Closing the connection ends the send."""
        ours, theirs = socket.socketpair()
        with ours, ours.makefile("rb") as answers:
            with theirs, self._lock:
                socket.send_fds(self._control(), [b"."], [theirs.fileno()])
            ours.settimeout(seconds)
            try:
                ours.sendall(json.dumps(order).encode() + b"\n")
                answer = answers.readline()
            except ConnectionError:
                answer = b""
        cause: str | None = json.loads(answer) if answer else "Apprise stopped without a result"
        return cause

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _control(self) -> socket.socket:
        """The socket on which the process is handed a connection for each alert."""
        if self._running is None or self._running[0].poll() is not None:
            self._stop()
            ours, theirs = socket.socketpair()
            ours.settimeout(1)  # A process that is frozen must not hold the lock for long.
            names = (name for name in os.environ if name.upper().endswith(_PASSED_ON))
            with theirs:
                process = subprocess.Popen(  # noqa: S603
                    [sys.executable, "-P", _PROGRAM],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env=inherited() | {name: os.environ[name] for name in names},
                    start_new_session=True,  # Ctrl-C is for the worker, which lets sends finish.
                )
            self._running = process, ours
            self._stop = weakref.finalize(self, _end, process, ours)
        return self._running[1]


def _end(process: subprocess.Popen[bytes], control: socket.socket) -> None:
    control.close()
    process.kill()
    process.wait()


def send(
    sender: Sender,
    receiver: AlertReceiver,
    alert: Alert,
    public_url: str | None,
    deadline: float | None,
) -> SendResult:
    seconds = deadline or DEADLINE
    order = {
        "url": address(receiver).value,
        "title": alert.title,
        "bodies": alert.bodies(public_url),
        "severity": alert.severity,
        "seconds": math.ceil(seconds) + 1,
    }
    try:
        cause = sender.ask(order, seconds)
    except TimeoutError:
        raise no_answer(receiver.origin, seconds) from None
    if cause is None:
        accepted = message("alert_accepted", "%(receiver)s accepted it.", receiver=receiver.origin)
        return SendResult(True, accepted)
    raise Failure(
        message(
            "alert_failed",
            "The alert to %(receiver)s failed: %(cause)s.",
            receiver=receiver.origin,
            cause=cause,
        )
    )
