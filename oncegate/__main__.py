"""`python -m oncegate`."""

from oncegate.entrypoints.cli import program

raise SystemExit(program())
