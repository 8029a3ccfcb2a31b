"""How much work one commit does for workflows, however many of them it starts, moves or stops."""

PER_COMMIT = 64
"""The most steps that one commit starts, skips or cancels.

A worker does the rest in later commits.
"""
READS_PER_STEP = 20
"""Reading this many rows takes about as long as storing one step."""


class Budget:
    def __init__(self) -> None:
        self.left = PER_COMMIT

    @property
    def is_spent(self) -> bool:
        return self.left <= 0

    def spend(self, steps: int = 1, *, rows_read: int = 0) -> None:
        self.left -= steps + rows_read // READS_PER_STEP

    def renew(self) -> None:
        self.left = PER_COMMIT
