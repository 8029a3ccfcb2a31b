"""Alerts, sent by Apprise in a process of its own.

Apprise is large, writes tokens to its log, and cannot stop a send that hangs. In a child process
it costs the gate no memory, its log goes nowhere, and it can be killed.
"""

import json
import math
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from oncegate.adapters.notifiers.webhook import no_answer
from oncegate.adapters.outbound.environment import inherited, reveal
from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.alerts import Alert
from oncegate.domain.deliveries import SendResult
from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.receivers import AlertReceiver, service
from oncegate.domain.secret import Secret

DEADLINE = 25.0
"""It includes loading Apprise, and must be shorter than `domain.deliveries.IN_FLIGHT`."""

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
        service(url)
    except Invalid:
        raise Failure(
            message(
                "alert_url_malformed",
                "%(source)s must hold one Apprise URL, which starts like slack:// or mailtos://.",
                source=receiver.origin,
            )
        ) from None
    return url


def send(
    receiver: AlertReceiver, alert: Alert, public_url: str | None, deadline: float | None
) -> SendResult:
    seconds = deadline or DEADLINE
    order = {
        "url": address(receiver).value,
        "title": alert.title,
        "body": alert.body(public_url),
        "severity": alert.severity,
    }
    passed_on = {name: os.environ[name] for name in os.environ if name.upper().endswith(_PASSED_ON)}
    try:
        child = subprocess.run(  # noqa: S603
            [sys.executable, "-P", _PROGRAM, str(math.ceil(seconds) + 1)],
            input=json.dumps(order).encode(),  # An argument would show the URL in `ps`.
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=inherited() | passed_on,
            timeout=seconds,
            start_new_session=True,  # Ctrl-C is for the worker, which lets its sends finish.
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise no_answer(receiver.origin, seconds) from None
    cause = json.loads(child.stdout) if child.stdout else "Apprise stopped without a result"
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
