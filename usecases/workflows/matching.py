"""Writes that need parameters matched against patterns, which is too slow for a transaction.

The body raises `Unmatched` with the checks that it needs. They are made outside the transaction,
and the body runs again with `matched`. A job without patterns costs nothing extra.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from oncegate.domain.jobs.params import PatternCheck, Unmatched
from oncegate.ports.patterns import Patterns
from oncegate.ports.store import Writer

T = TypeVar("T")
Matched = frozenset[PatternCheck]


def check(patterns: Patterns, checks: Sequence[PatternCheck]) -> Matched:
    return judge(checks, patterns.match(checks))


def judge(checks: Sequence[PatternCheck], answers: Sequence[bool]) -> Matched:
    """Raise `InvalidParams` unless every check has passed."""
    for place, each in enumerate(checks):
        if place == len(answers):
            raise each.too_slow()
        if not answers[place]:
            raise each.mismatch()
    return frozenset(checks)


def write(store: Writer, patterns: Patterns, body: Callable[..., T], *args: object) -> T:
    matched = Matched()
    while True:  # Loop, because an edit of the job between two rounds can add checks.
        try:
            return store.write(body, *args, matched=matched)
        except Unmatched as unmatched:
            checks = unmatched.checks
        matched |= check(patterns, checks)


async def write_async(
    store_write: Callable[..., Awaitable[T]],
    check_off_loop: Callable[[Sequence[PatternCheck]], Awaitable[Matched]],
    body: Callable[..., T],
    *args: object,
) -> T:
    matched = Matched()
    while True:
        try:
            return await store_write(body, *args, matched=matched)
        except Unmatched as unmatched:
            checks = unmatched.checks
        matched |= await check_off_loop(checks)
