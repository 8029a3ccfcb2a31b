"""What has changed in a job, when and by whom."""

from oncegate.domain.access.audit import AuditEvent
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import Staff
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import audit, granted_jobs
from oncegate.usecases.access.authorization import authorize

MOST = 100


def of_job(tx: Tx, caller: Staff, name: str | int, limit: int = MOST) -> list[AuditEvent]:
    """The latest audit events that changed the job under any of its names, newest first."""
    caller = authorize(tx, caller, Action.READ_AUDIT)
    job = granted_jobs.find(tx, caller, name, pruned_too=True)
    events = tx.audit.job_changes(job, {job.name, *tx.job_names.former(job.id)}, limit)
    return [audit.as_seen_by(tx, caller, each) for each in events]
