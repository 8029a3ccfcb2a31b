"""Sharing a limited resource so that no credential or tenant can take all of it."""

from collections import Counter

Owner = tuple[str | None, object]
"""A tenant and one of its credentials. All callers without a credential count as one owner."""


class Shares:
    """Counts what each owner uses. The caller provides the locking.

    Alone, a credential can fill half of the capacity and a tenant three quarters. Each share is
    measured against what is still free, so even several greedy owners leave some for the next.
    """

    def __init__(self) -> None:
        self.used: Counter[tuple[object, ...]] = Counter()
        """By owner, by `(tenant,)`, and in total under `()`."""

    def has_room(self, owner: Owner, capacity: int) -> bool:
        free = capacity - self.used[()]
        return self.used[owner] < free and self.used[owner[:1]] < 3 * free

    def add(self, owner: Owner, amount: int) -> None:
        for account in (), owner[:1], owner:
            self.used[account] += amount
            if not self.used[account]:
                del self.used[account]
