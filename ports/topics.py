"""The topics that a commit announces, so that only the subscribers concerned wake up."""

from oncegate.domain.jobs import inline
from oncegate.domain.jobs.placement import Placement

WORK = "work"
"""An execution has become ready for a worker, or has been given a due time."""

TIMERS = "timers"
"""An execution has begun to wait for a time, such as that of its retry."""

SCHEDULES = "schedules"
"""A job has been defined, changed or fired."""

WORKFLOWS = "workflows"
"""A workflow has been deferred, for a worker to advance."""

DELIVERIES = "deliveries"
"""The outbox has a new delivery."""


def execution(execution_id: str) -> str:
    """The execution's status has changed."""
    return f"execution {execution_id}"


def output(execution_id: str) -> str:
    """The execution has new output."""
    return f"output {execution_id}"


def device_job(tenant: str, job: str) -> str:
    """An execution of this device job has become ready."""
    return f"device-job {inline.owner(job)} {tenant}"


def device_group(tenant: str, group: str) -> str:
    """An execution of a device job in this group has become ready."""
    return f"device-group {group!r} {tenant}"


def label(tenant: str, name: str) -> str:
    """An execution that needs a worker with this label has become ready."""
    return f"label {name} {tenant}"


def labels(tenant: str, placement: Placement) -> list[str]:
    """The topics of a ready execution. An enrolled worker's name is its machine, and a label."""
    machine = [placement.machine] if placement.machine and placement.labels else []
    return [label(tenant, each) for each in (*placement.labels, *machine)]


def cancellation(holder: str) -> str:
    """Someone has asked to stop an execution that this worker holds."""
    return f"cancellation {holder}"


def credential(name: str) -> str:
    """A token (key id), device (id), user (name) or session (hex digest) has changed or ended."""
    return f"credential {name}"
