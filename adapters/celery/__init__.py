"""Celery as a carrier of execution ids. This module holds what senders and workers agree on."""

import ssl
from collections.abc import Callable
from urllib.parse import parse_qs, urlencode, urlsplit

from celery import Celery

TASK = "oncegate.run"
QUEUE_PREFIX = "oncegate."

_A_YEAR = 365 * 24 * 3600


def verifying_settings(broker_url: str) -> dict[str, object]:
    """The Celery settings that name the broker. Several URLs for failover are joined by `;`."""
    url = ";".join(map(_verifying_url, broker_url.split(";")))
    settings: dict[str, object] = {"broker_read_url": url, "broker_write_url": url}
    if urlsplit(url).scheme == "amqps":
        # kombu fills in a `server_hostname` of None with the host that it connects to.
        settings["broker_use_ssl"] = {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": None}
    return settings


def certificate_fault(error: BaseException | None) -> str | None:
    """Why a certificate was refused, if that is what led to this error."""
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return error.verify_message.rstrip(".")
        error = error.__cause__ or error.__context__
    return None


def _verifying_url(url: str) -> str:
    """Any `ssl_` option in a Redis URL replaces all of `broker_use_ssl`, so ours go there too."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    given = parse_qs(parts.query)
    defaults = {"ssl_cert_reqs": "required"}
    if given.get("ssl_cert_reqs") not in (["none"], ["CERT_NONE"]):
        defaults["ssl_check_hostname"] = "true"
    missing = urlencode({name: value for name, value in defaults.items() if name not in given})
    return parts._replace(query="&".join(filter(None, [parts.query, missing]))).geturl()


def queue_of(lane: str) -> str:
    """Each lane has its own queue, so that a message reaches only a worker that can run it."""
    return QUEUE_PREFIX + lane


def own_app(broker_url: str) -> Celery:
    """An app that is independent of any app of the host's, and of CELERY_BROKER_URL."""
    app = Celery("oncegate", set_as_current=False, fixups=[])
    app.conf.update(
        **verifying_settings(broker_url),
        broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 5},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    return app


def register_task(app: Celery, run: Callable[[str], None]) -> None:
    def task(execution_id: object) -> None:
        run(str(execution_id))

    # The job's own timeout and retries apply, not those that the host gives its tasks.
    limits = {"time_limit": _A_YEAR, "soft_time_limit": _A_YEAR, "acks_late": False}
    app.task(task, name=TASK, shared=False, ignore_result=True, **limits)
