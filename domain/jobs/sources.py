"""Sources: the file or folder that owns some jobs and pools, and the rules that keep two apart."""

from pathlib import PurePath

from oncegate.domain.errors import Conflict, Invalid
from oncegate.domain.jobs.jobs import PYTHON_SOURCE
from oncegate.domain.text import label
from oncegate.domain.values import Frozen


class Source(Frozen):
    tenant: str
    name: str
    path: str
    """The file or folder that it was last applied from."""
    mixed: bool = False
    """Whether it still has jobs that were applied from another path."""


class Location(Frozen):
    """Where an apply has read its definitions."""

    path: str
    is_folder: bool = False
    named: bool = False
    """Whether the source was given a name, in place of the file's or folder's own."""
    replaces: str | None = None
    """The source's last path, if that is gone or leads to the same place as `path`."""

    def takes_over(self, other: Source) -> bool:
        """Whether this is a folder whose files include all that *other* was applied from."""
        theirs = PurePath(other.path)
        if other.mixed or not (self.is_folder and theirs.is_relative_to(self.path)):
            return False
        return not any(map(is_ignored, theirs.relative_to(self.path).parts))

    def is_part_of(self, last: Source) -> bool:
        return self.path != last.path and PurePath(self.path).is_relative_to(last.path)

    def require_own(self, last: Source, *, prunes_jobs: bool) -> None:
        """Refuse an apply that would mistake the jobs of another path for its own."""
        if last.path in (self.path, self.replaces):
            return
        if not self.named and not self.takes_over(last):
            raise Conflict(
                f"The source {last.name!r} was last applied from {last.path}, which still exists. "
                f"If {self.path} holds other jobs, give it a name of its own, with --source NAME "
                f'or a first line source = "NAME". If it holds the same, name it {last.name!r}.'
            )
        if prunes_jobs and self.is_part_of(last):
            raise Conflict(
                f"{self.path} is only a part of the source {last.name!r}, so it would prune the "
                f"rest. Apply the folder {last.path}, or move all its jobs into this part."
            )


def name(text: str) -> str:
    if (source := label(text, "A source")) == PYTHON_SOURCE:
        raise Invalid(f"The source {PYTHON_SOURCE} is reserved for jobs that are defined in code.")
    return source


def is_ignored(entry: str) -> bool:
    """Whether a folder's entry is hidden, or is an editor's backup or lock file."""
    return entry.startswith((".", "#", "~")) or entry.endswith("~")


def retired_name(job_name: str, job_id: int) -> str:
    """The name of a pruned job once a new job has taken its own. No file can define this name."""
    return f"{job_name}~{job_id}"
