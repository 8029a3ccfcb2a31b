"""Remarks on jobs, for the terminal and the log."""

from collections import defaultdict
from collections.abc import Iterable

MOST_NAMED = 5


def by_remark(jobs: Iterable[tuple[str, Iterable[str]]]) -> dict[str, list[str]]:
    """The names of the jobs for each remark, since one mistake in `[defaults]` concerns all."""
    names = defaultdict(list)
    for name, remarks in jobs:
        for remark in remarks:
            names[remark].append(name)
    return names


def sentences(jobs: Iterable[tuple[str, Iterable[str]]]) -> list[str]:
    """One line for each distinct remark, such as "Jobs 'a', 'b': ..."."""
    return [f"{_listed(names)}: {remark}" for remark, names in by_remark(jobs).items()]


def _listed(names: list[str]) -> str:
    shown = ", ".join(map(repr, names[:MOST_NAMED]))
    rest = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return f"{'Job' if len(names) == 1 else 'Jobs'} {shown}{rest}"
