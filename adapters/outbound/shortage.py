"""The worker running out of descriptors, processes or memory, which is never a job's fault."""

import errno
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from oncegate.adapters.outbound.outcomes import Shortage

T = TypeVar("T")

PAUSE = 0.1
PAUSES_BEFORE_NOTE = 50

_ERRORS = frozenset({errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM, errno.ENOBUFS})
_SPARE_PIPES = 3


def is_shortage(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):  # Python gives no number when a thread cannot start
        return str(error) == "can't start new thread"
    return isinstance(error, Shortage) or (isinstance(error, OSError) and error.errno in _ERRORS)


def require_descriptors() -> None:
    """Raise `Shortage` unless a few files can be opened.

    Without a descriptor, the system's lookups of hosts, users and certificates report that they
    found nothing, so their answers cannot be believed.
    """
    with ExitStack() as opened:
        try:
            for _ in range(_SPARE_PIPES):
                for descriptor in os.pipe():
                    opened.callback(os.close, descriptor)
        except OSError:
            raise Shortage from None


def outlasting_shortage(
    start: Callable[[], T], require_wanted: Callable[[], None], note: Callable[[str], None]
) -> T:
    """Call *start* until no shortage stops it, or until *require_wanted* raises.

    *start* may let a shortage escape only if none of the job's work has begun.
    """
    pauses = 0
    while True:
        require_wanted()
        try:
            return start()
        except Exception as error:
            if not is_shortage(error):
                raise
        time.sleep(PAUSE)
        pauses += 1
        if pauses == PAUSES_BEFORE_NOTE:
            note("waiting to start, as the worker is out of open files, processes or memory")
