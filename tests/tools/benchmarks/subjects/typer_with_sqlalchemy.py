"""The least that a command with a database takes, with as little garbage collection as ours."""

import atexit
import gc
from importlib import import_module

gc.set_threshold(100_000)
atexit.register(gc.freeze)
import_module("sqlalchemy.dialects.sqlite")
import_module("empty_typer")
