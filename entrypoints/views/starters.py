"""What can start a job, as callers see it."""

from oncegate.entrypoints.views.base import View


class Starter(View):
    kind: str
    """Such as `token`, `person` or `schedule`. More kinds may be added."""
    name: str
    through: str
    """What lets it start the job, such as `group billing`."""
    id: str | None
    """For a kind whose names are not unique, such as a token's key id."""


class JobAccess(View):
    starters: list[Starter]
