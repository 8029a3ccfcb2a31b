"""Sending execution ids to a Celery broker."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from kombu import Connection, Queue

from oncegate.adapters.celery import TASK, certificate_fault, own_app, queue_of
from oncegate.domain.errors import Misconfigured, Unavailable

_WRONG_URL = (
    "The setting 'broker_url' must be the URL of a Celery broker, like redis://host:6379/0."
)


class CeleryDispatcher:
    """Only one thread may use it. It keeps one connection, and makes a new one after a failure."""

    def __init__(self, broker_url: str) -> None:
        if "://" not in broker_url:  # Celery would take it for the name of a RabbitMQ host
            raise Misconfigured(_WRONG_URL)
        try:
            self._app = own_app(broker_url)
            self._connection = self._unconnected()
            self._connection.get_transport_cls()
        except (KeyError, ValueError, ImportError):  # its text may quote a piece of the password
            raise Misconfigured(_WRONG_URL) from None

    def waiting(self, lane: str) -> int:
        with self._connected() as connection:
            return int(Queue(queue_of(lane))(connection).queue_declare().message_count)

    def send(self, lane: str, execution_ids: Sequence[str]) -> None:
        with self._connected() as connection:
            options = {"queue": queue_of(lane), "retry": False, "ignore_result": True}
            for execution_id in execution_ids:
                self._app.send_task(TASK, [execution_id], connection=connection, **options)

    def close(self) -> None:
        with suppress(Exception):
            self._connection.release()
        self._connection = self._unconnected()

    def _unconnected(self) -> Connection:
        return self._app.connection_for_write(transport_options={"max_retries": 0})

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            yield self._connection
        except Exception as error:  # each transport has errors of its own
            self.close()
            if fault := certificate_fault(error):
                raise Unavailable(f"The broker's certificate was refused: {fault}.") from None
            raise Unavailable(f"The broker failed: {type(error).__name__}.") from None
