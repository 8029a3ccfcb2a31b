"""The ways to end that all kinds of run share."""

from oncegate.domain.executions import Outcome, Status

SUCCESS = Outcome(Status.SUCCESS)

STOPPED = "It was stopped."
OVERDUE = "It was stopped because its lease ran out."


class Failure(Exception):
    """Ends a run. Its text is a sentence for the operator, and holds no secret."""

    @property
    def outcome(self) -> Outcome:
        return Outcome(Status.FAILED, str(self))
