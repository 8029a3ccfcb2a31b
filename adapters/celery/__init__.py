"""Celery, as a carrier of execution ids: what its senders and its workers agree on."""

from celery import Celery

TASK = "oncegate.run"


def queue_of(lane: str) -> str:
    """One for each lane, so that a message reaches only a worker that can run it."""
    return f"oncegate.{lane}"


def own_app(broker_url: str) -> Celery:
    """Apart from any app of the host's, and from CELERY_BROKER_URL."""
    app = Celery("oncegate", set_as_current=False, fixups=[])
    app.conf.update(
        broker_read_url=broker_url,
        broker_write_url=broker_url,
        broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 5},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    return app
