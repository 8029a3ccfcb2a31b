"""The ways to end that all kinds of run share."""

from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Outcome, Status

SUCCESS = Outcome(Status.SUCCESS)

STOPPED = message("run_stopped", "It was stopped.")
OVERDUE = message("run_overdue", "It was stopped because its lease ran out.")


class Failure(Exception):
    """Ends a run. Its text is a sentence for the operator, and holds no secret."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason  # unlike `str(self)`, this keeps the code of a `Message`

    @property
    def outcome(self) -> Outcome:
        return Outcome(Status.FAILED, self.reason)


class Shortage(Failure):
    """The worker is out of descriptors, processes or memory, and the work has not begun.

    That is not the job's fault, so a run waits and tries again.
    """

    def __init__(self) -> None:
        super().__init__(
            message("worker_exhausted", "The worker is out of open files, processes or memory.")
        )
