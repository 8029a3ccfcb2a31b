"""What needs attention, as callers see it."""

from datetime import datetime
from typing import Self

from oncegate.domain.upkeep import overview
from oncegate.entrypoints.views.base import View


class Concern(View):
    kind: str
    """Such as `failing`, `missed`, `approval` or `expiring`. More kinds may be added."""
    subject: str
    """The name of the job, token, hook or receiver."""
    about: str
    """Which of these the subject is: `job`, `token`, `hook` or `receiver`."""
    text: str
    time: datetime | None
    execution_id: str | None
    id: str | None
    """That of the token or the hook."""


class GateStatus(View):
    ok: bool
    """Whether nothing needs attention."""
    time: datetime
    concerns: list[Concern]
    cut: list[str]
    """The kinds of which there are more than are listed."""

    @classmethod
    def of(cls, found: overview.Overview) -> Self:
        concerns = [Concern.copy_of(each) for each in found.concerns]
        return cls(ok=not concerns, time=found.now, concerns=concerns, cut=list(found.cut))
