"""Celery as a carrier of execution ids. This module holds what senders and workers agree on."""

from collections.abc import Callable

from celery import Celery

from oncegate.adapters.celery.tls import verifying_settings

TASK = "oncegate.run"
QUEUE_PREFIX = "oncegate."

_A_YEAR = 365 * 24 * 3600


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
