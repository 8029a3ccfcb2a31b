"""The files and inputs of a command worker's attempts, as they cross its socket."""

from collections import deque
from multiprocessing.connection import Connection

import msgspec

from oncegate.domain.runs.files import Offer
from oncegate.entrypoints.command_worker.transport import Call, frames
from oncegate.entrypoints.store_source import StoreSource
from oncegate.ports import worker_protocol as protocol
from oncegate.ports.worker_protocol import InputRequest, InputsRequest

PATHS = protocol.OFFER_PATH, protocol.FILE_PATH, protocol.INPUTS_PATH, protocol.INPUT_PATH


def answer(source: StoreSource, call: Call, connection: Connection) -> object:
    """*source* has the name of the call's holder, and so reaches only that holder's attempts."""
    if call.path == protocol.INPUTS_PATH:
        asked = msgspec.json.decode(call.body, type=InputsRequest)
        return source.list_inputs(asked.execution_id, asked.attempt)
    if call.path == protocol.INPUT_PATH:
        one = msgspec.json.decode(call.body, type=InputRequest)
        return source.read_input(one.execution_id, one.attempt, one.file, one.offset)
    offer = msgspec.json.decode(call.body, type=Offer)
    if call.path == protocol.OFFER_PATH:
        source.check_file(offer)
        return None
    content = frames(connection)
    try:
        source.put_file(offer.execution_id, offer.attempt, offer.name, offer.size, lambda: content)
    finally:
        deque(content, maxlen=0)  # The worker reads a refusal only once it has sent everything.
    return None
