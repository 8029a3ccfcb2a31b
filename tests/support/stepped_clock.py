"""The `oncegate` program, on a clock that is ahead by the seconds in the file $CLOCK_OFFSET."""

import os
import time
from functools import partial
from pathlib import Path

from oncegate.domain.instants import from_millis
from oncegate.entrypoints import cli, runtime


def now():
    offset = int(Path(os.environ["CLOCK_OFFSET"]).read_text())
    return from_millis(round((time.time() + offset) * 1000))


if __name__ == "__main__":
    runtime.Setup = partial(runtime.Setup, clock=now, monotonic=time.monotonic)
    cli.program()
