"""The rules of a fan-out: its list, the values of its items, and how it ends."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from oncegate.domain import lookups
from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.steps import MAX_ITEMS
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.items import FanOut, Item
from oncegate.domain.runs.secret_params import PLACEHOLDER
from oncegate.domain.values import Frozen

MAX_RESULT_BYTES = 8 * 1024 * 1024
"""The limit of a fan-out's result, which one commit stores."""

OPEN = Status.ACCEPTED, Status.RUNNING
FAILED = Status.FAILED, Status.TIMED_OUT, Status.LOST
UNSUCCESSFUL = *FAILED, Status.CANCELLED
SUCCEEDED = Status.SUCCESS, Status.SKIPPED
"""An item is skipped only by a resume that keeps its earlier success."""

NOT_STARTED = message("item_not_started", "It was not started, because another item failed.")
RESULT_TOO_LARGE = message(
    "items_result_too_large", "It has no result, because those of its items exceed 8 MiB together."
)


class Counts(Frozen):
    """How many of a fan-out's items are in each state."""

    total: int
    waiting: int
    running: int
    succeeded: int
    failed: int
    cancelled: int

    @classmethod
    def of(cls, total: int, by_status: Mapping[Status, int]) -> Self:
        groups = [Status.ACCEPTED], [Status.RUNNING], SUCCEEDED, FAILED, [Status.CANCELLED]
        return cls(total, *(sum(by_status.get(each, 0) for each in group) for group in groups))

    @property
    def ended(self) -> int:
        return self.succeeded + self.failed + self.cancelled

    @property
    def not_started(self) -> int:
        """The number of items that have no execution."""
        return self.total - self.ended - self.waiting - self.running

    @property
    def outcome(self) -> Outcome:
        """The outcome of a fan-out that has no item under way, and starts no more."""
        if self.succeeded == self.total:
            return Outcome(Status.SUCCESS)
        reason = message(
            "items_failed",
            "%(count)s of its %(total)s items did not succeed.",
            count=self.total - self.succeeded,
            total=self.total,
        )
        return Outcome(Status.FAILED, reason)


def items_of(found: object, shown: object, path: str) -> list[Item]:
    """Pair each entry of the list *found* at *path* with the same entry of its masked form."""
    if not isinstance(found, list):
        raise InvalidParams(
            message("items_not_a_list", "The value at %(path)s is not a list.", path=path)
        )
    if len(found) > MAX_ITEMS:
        raise InvalidParams(
            message(
                "items_too_many",
                "The list at %(path)s has %(count)s items, and the limit is %(most)s.",
                path=path,
                count=len(found),
                most=MAX_ITEMS,
            )
        )
    if not (isinstance(shown, list) and len(shown) == len(found)):
        return [Item(each, PLACEHOLDER) for each in found]
    return list(map(Item, found, shown))


def require_room(items_in_all: int) -> None:
    if items_in_all > MAX_ITEMS:
        raise InvalidParams(
            message(
                "nested_items_too_many",
                "With its list, the nested fan-outs would have %(count)s items in all, "
                "and the limit is %(most)s.",
                count=items_in_all,
                most=MAX_ITEMS,
            )
        )


def values(fan_out: FanOut, item: Item) -> tuple[dict[str, object], frozenset[str]]:
    """Return the parameter values that *item* gives, and the names of those that are secret."""
    whole, shown, paths = {"item": item.value}, {"item": item.shown}, fan_out.item_params
    found = {name: lookups.find(whole, path, must_exist=True) for name, path in paths.items()}
    given = lookups.without_nulls(found)
    secret = (name for name in given if lookups.find_if_clear(shown, paths[name]) != given[name])
    return given, frozenset(secret)


def result(of_items: Iterable[str | None], total: int) -> str:
    """Join the first items' results, which are JSON already, and add a null for each other."""
    given: Sequence[str] = [each or "null" for each in of_items]
    return '{"items":[' + ",".join([*given, *["null"] * (total - len(given))]) + "]}"
