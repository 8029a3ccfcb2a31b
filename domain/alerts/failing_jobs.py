"""Jobs whose latest result is bad: they have failed or missed a slot, and not succeeded since."""

from collections.abc import Sequence
from datetime import datetime

from oncegate.domain.jobs.receivers import Ending
from oncegate.domain.messages import Message
from oncegate.domain.runs.executions import ENDINGS, Execution, Status
from oncegate.domain.values import Frozen


class FailingJob(Frozen):
    job_id: int
    job_name: str
    status: Status
    """The status of the latest failed or missed execution. SKIPPED means a missed slot."""
    execution_id: str | None
    count: int
    """The number of failed or missed executions since the last success."""
    time: datetime


def missed_its_slot(ended: Execution) -> bool:
    reason = ended.reason
    return isinstance(reason, Message) and reason.code in ("missed_slot", "unclaimed_slot")


def is_bad(ended: Execution) -> bool:
    return missed_its_slot(ended) or ENDINGS[ended.status] is Ending.FAILURE


def since_recovery(ended: Sequence[Execution]) -> tuple[bool, list[Execution]]:
    """Whether a job recovered among these ends of it, and the bad ends after its last success."""
    last = max((n for n, each in enumerate(ended) if each.status is Status.SUCCESS), default=-1)
    return last >= 0, list(filter(is_bad, ended[last + 1 :]))
