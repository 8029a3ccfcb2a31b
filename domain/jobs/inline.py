"""The names of inline steps' jobs.

A step that carries its own target is stored as a job named `WORKFLOW/STEP`. No caller can name such
a job, because a job's name holds no slash.
"""

from oncegate.domain.jobs.rules import Rules
from oncegate.domain.values import replace

SEPARATOR = "/"


def job_name(workflow: str, step: str) -> str:
    return f"{workflow}{SEPARATOR}{step}"


def workflow_of(job: str) -> str | None:
    """Return the workflow whose inline step the *job* is, or None for an ordinary job."""
    workflow, separator, _ = job.partition(SEPARATOR)
    return workflow if separator else None


def owner(job: str) -> str:
    """The name under which people know and are granted the *job*: its workflow's, or its own."""
    return job.partition(SEPARATOR)[0]


def inherit(step: Rules, workflow: Rules) -> Rules:
    return replace(step, group=workflow.group, retention=workflow.retention)
