"""The two jobs that every queue runs. Each prints what it measured."""

import itertools
import os
import time

_calls, _first = itertools.count(1), []


def tick():
    """Do nothing, and after `COUNT` calls print how many there were in a second."""
    call = next(_calls)
    if call == 1:
        _first.append(time.monotonic())
    elif call == COUNT:
        os.write(1, f"measured {(COUNT - 1) / (time.monotonic() - _first[0])}\n".encode())


def arrive(sent):
    os.write(1, f"measured {(time.monotonic() - sent) * 1000}\n".encode())


COUNT = int(os.environ.get("COUNT", 0))
