"""`gate.aio`: the gate's methods and parts as awaitables."""

from oncegate.entrypoints.library.gate import Gate
from oncegate.entrypoints.library.parts import Parts
from oncegate.entrypoints.library.twins import Async, Twin


class AsyncGate(Async[Gate], Parts):
    trigger = Twin(Gate.trigger)
    prune = Twin(Gate.prune)
    status = Twin(Gate.status)
    close = Twin(Gate.close)
