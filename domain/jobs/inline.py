"""The names of inline steps' jobs.

A step that carries its own target is stored as a job named `WORKFLOW/STEP`. No caller can name such
a job, because a job's name holds no slash.
"""

SEPARATOR = "/"


def job_name(workflow: str, step: str) -> str:
    return f"{workflow}{SEPARATOR}{step}"


def workflow_of(job: str) -> str | None:
    """Return the workflow whose inline step the *job* is, or None for an ordinary job."""
    workflow, separator, _ = job.partition(SEPARATOR)
    return workflow if separator else None
