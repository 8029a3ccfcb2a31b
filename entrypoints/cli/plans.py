"""The plan of `jobs apply` as text, for a terminal or a pull request."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from oncegate.domain.secret import MASK
from oncegate.entrypoints.cli.printing import cell, plain
from oncegate.entrypoints.views.changes import Difference, JobChange, PastChange

_SIGNS = {"created": "+", "pruned": "-"}


def print_plan(changes: Sequence[JobChange]) -> None:
    """Print each change and then the totals. What is unchanged is only counted."""
    for each in changes:
        if each.action != "unchanged":
            where = f" ({each.file})" if each.file else ""
            sign = _SIGNS.get(each.action, "~")
            print(plain(f"{sign} {each.kind} {each.name}: {each.action}{where}"))
            _print_details(each)
    for kind in dict.fromkeys(["job", *(each.kind for each in changes)]):
        counts = Counter(each.action for each in changes if each.kind == kind)
        totals = ", ".join(f"{count:,} {action}" for action, count in sorted(counts.items()))
        print(f"{kind.capitalize()}s: {totals or 'none'}.")


def print_history(changes: Sequence[PastChange]) -> None:
    for each in changes:
        print(cell(each.time), each.action, cell(each.actor), sep="  ")
        _print_details(each)


def _print_details(change: JobChange | PastChange) -> None:
    for line in _details(change):
        print(f"    {plain(line)}")


def _details(change: JobChange | PastChange) -> Iterator[str]:
    yield from map(_difference, change.differences)
    if change.cancels:
        yield f"waiting executions cancelled: {change.cancels:,}"
    yield from (f"gains the right to start it: {each}" for each in change.gains)
    yield from (f"loses the right to start it: {each}" for each in change.losses)


def _difference(each: Difference) -> str:
    if each.old == each.new:
        return f"{each.key}: changed (secret)"
    return f"{each.key}: {_value(each.old)} -> {_value(each.new)}"


def _value(value: object) -> str:
    if value is None or value == MASK:
        return "(secret)" if value else "(not set)"
    return json.dumps(value, ensure_ascii=False)
