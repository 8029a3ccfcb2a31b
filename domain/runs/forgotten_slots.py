"""Slots that may have succeeded although no stored execution says so. Backfill refuses them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from oncegate.domain.errors import Invalid
from oncegate.domain.instants import stamp
from oncegate.domain.values import Frozen


class Loss(StrEnum):
    RETENTION = "retention"
    RESTORE = "restore"


_EXPLANATIONS = {
    Loss.RETENTION: "retention has deleted successes of that time",
    Loss.RESTORE: "a restored backup does not know how the runs of that time ended",
}


class Forgotten(Frozen):
    """A period of slots whose history was lost. Both ends are included."""

    cause: Loss
    first: datetime
    last: datetime


def require_remembered(missing: Sequence[datetime], periods: Sequence[Forgotten]) -> None:
    """Refuse a backfill if any slot in *missing* lies in a period whose history was lost.

    *missing* holds the slots that have no stored success, oldest first.
    """
    doubtful = []
    for period in periods:
        start, end = bisect_left(missing, period.first), bisect_right(missing, period.last)
        if start < end:
            doubtful += [(missing[start], period.cause), (missing[end - 1], period.cause)]
    if doubtful:
        (first, _), (last, cause) = min(doubtful), max(doubtful)
        slots = f"slot {stamp(last)}"
        if first != last:
            slots = f"slots from {stamp(first)} to {stamp(last)}"
        raise Invalid(
            f"The {slots} may already have succeeded: {_EXPLANATIONS[cause]}. Start after "
            f"{stamp(last)}, or check what ran, and then rerun an execution or backfill with "
            "--force."
        )
