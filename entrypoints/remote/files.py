"""An attempt's files and inputs, over any `Transport`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import NoneType

from oncegate.domain.errors import Misconfigured, Unavailable
from oncegate.domain.runs.files import InputFile, Inputs, Offer
from oncegate.domain.runs.uploads import MAX_FOR_DEVICE
from oncegate.entrypoints.remote.transport import Refused, Transport
from oncegate.ports import worker_protocol as protocol
from oncegate.ports.runner import Content
from oncegate.ports.worker_protocol import InputRequest, InputsRequest

SILENT_SECONDS = 120
"""How long the gate may be silent, as it is while it syncs a large file or lists many inputs."""


class RemoteFiles:
    """A `FileSource`."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self._turns = transport, threading.Semaphore(MAX_FOR_DEVICE)

    def put_file(
        self, execution_id: str, attempt: int, name: str, size: int, content: Content
    ) -> None:
        offer = Offer(execution_id, attempt, name, size)
        with self._turn():
            self._offer(offer)
            try:
                self._transport.upload(offer, content(), SILENT_SECONDS)
            except Misconfigured:
                self._offer(offer)  # If the gate still answers, a proxy has refused this very file.
                raise

    def list_inputs(self, execution_id: str, attempt: int) -> Inputs:
        body = protocol.encode(InputsRequest(execution_id, attempt))
        with self._turn(), _strangers_as_outage():
            return self._transport.post(protocol.INPUTS_PATH, body, Inputs, SILENT_SECONDS)

    def read_input(
        self, execution_id: str, attempt: int, file: InputFile, offset: int
    ) -> Iterator[bytes]:
        body = protocol.encode(InputRequest(execution_id, attempt, file, offset))
        with self._turn(), _strangers_as_outage():
            yield from self._transport.download(protocol.INPUT_PATH, body, SILENT_SECONDS)

    def _offer(self, offer: Offer) -> None:
        body = protocol.encode(offer)
        with _strangers_as_outage():
            self._transport.post(protocol.OFFER_PATH, body, NoneType, SILENT_SECONDS)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Leave connections for check-ins. The wait is short, so that a cancel is noticed."""
        if not self._turns.acquire(timeout=1):
            raise Unavailable("Other transfers are under way.")
        try:
            yield
        finally:
            self._turns.release()


@contextmanager
def _strangers_as_outage() -> Iterator[None]:
    """While the gate restarts, a proxy may answer anything. Only the gate's refusal is final."""
    try:
        yield
    except Refused:
        raise
    except Misconfigured as error:
        raise Unavailable(error.detail) from None
