"""A folder of job files, which together are one source."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path

from oncegate.adapters.jobfile import files
from oncegate.adapters.jobfile.mistakes import MAX_SHOWN, quoted
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import sources
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.domain.workflows import nesting
from oncegate.ports.calendar import Calendar
from oncegate.ports.patterns import Patterns

MAX_ENTRIES = 100_000
"""A folder with more is probably the wrong one, such as `/`."""
MAX_MIB = 64


def read_all(path: Path, calendar: Calendar, patterns: Patterns) -> JobFile:
    """Read a job file, or all the job files of a folder. One `Invalid` lists their mistakes."""
    is_folder = os.path.isdir(path)  # noqa: PTH112 (it raises no error)
    parts, mistakes = dict[Path, JobFile](), list[str]()
    for file in _job_files(path) if is_folder else [path]:
        try:
            part = files.read(file, calendar, in_folder=is_folder)
            files.match_defaults(file, part.jobs, patterns)
            parts[file] = part
        except Invalid as error:
            mistakes.append(error.detail)
        if len(mistakes) == MAX_SHOWN:
            break
    if mistakes := mistakes or list(_conflicts(parts)):
        raise Invalid("\n".join(mistakes[:MAX_SHOWN]))
    whole = JobFile(
        jobs=[job for part in parts.values() for job in part.jobs],
        pools={name: size for part in parts.values() for name, size in part.pools.items()},
        calendars={name: days for part in parts.values() for name, days in part.calendars.items()},
        source=next((part.source for part in parts.values() if part.source), None),
        files={job.name: str(file) for file, part in parts.items() for job in part.jobs},
    )
    by_name = {job.name: job for job in whole.jobs}
    _check_renames(whole, by_name)
    for job in whole.jobs if is_folder else ():
        try:
            nesting.check([job], by_name.get, all_known=False)
        except Invalid as error:
            raise Invalid(f"{whole.files[job.name]}: {error.detail}") from None
    return whole


def _check_renames(whole: JobFile, by_name: dict[str, Definition]) -> None:
    heirs: dict[str, str] = {}
    for job in whole.jobs:
        if (old := job.renamed_from) is None:
            continue
        place = f"{whole.files[job.name]}, job {quoted(job.name)}, key 'renamed_from'"
        if (other := heirs.setdefault(old, job.name)) != job.name:
            raise Invalid(f"{place}: The job {other!r} is also renamed from {old!r}.")
        if old != job.name and old in by_name and by_name[old].renamed_from:
            raise Invalid(f"{place}: The job {old!r} is renamed too; apply one rename at a time.")


def _conflicts(parts: dict[Path, JobFile]) -> Iterator[str]:
    """Yield a sentence for each thing that two files both define."""
    first: dict[tuple[str, str], Path] = {}
    named = [(file, part.source) for file, part in parts.items() if part.source]
    for file, source in named:
        if source != named[0][1]:
            yield f"{file}, key 'source': A folder is one source, and {named[0][0]} names another."
    for file, part in parts.items():
        jobs = [job.name for job in part.jobs]
        for kind, names in {"job": jobs, "pool": part.pools, "calendar": part.calendars}.items():
            for name in names:
                if (other := first.setdefault((kind, name), file)) != file:
                    yield f"{file}, {kind} {quoted(name)}: It is also defined in {other}."


def _job_files(folder: Path) -> list[Path]:
    """Every `*.toml` file below *folder*, sorted. One that links lead to twice is listed once.

    Whatever cannot be read is refused, because leaving it out would prune its jobs.
    """
    found, seen, size = [], set[Path](), 0
    try:
        seen.add(folder.resolve())
        for file in _walk(folder, seen):
            size += file.stat().st_size
            if not file.is_file():
                raise Invalid(f"{file} is not a plain file.")
            found.append(file)
    except OSError as error:
        raise Invalid(f"{error.filename} cannot be read: {error.strerror}.") from None
    if size > MAX_MIB * 2**20:
        raise Invalid(f"The job files in {folder} are over the limit of {MAX_MIB} MiB together.")
    if not found:
        raise Invalid(f"The folder {folder} has no *.toml file; check the path.")
    return sorted(found)


def _walk(top: Path, seen: set[Path]) -> Iterator[Path]:
    # Links are followed last, so a file is found under its own path if it has one in the folder.
    plain, links, count = sorted(top.iterdir()), list[Path](), 0
    real_top = top.resolve()
    while plain or links:
        is_plain = bool(plain)
        path = (plain or links).pop()
        if (count := count + 1) > MAX_ENTRIES:
            raise Invalid(f"The folder {top} has over {MAX_ENTRIES:,} entries; check the path.")
        if sources.is_ignored(path.name):
            continue
        if is_plain and path.is_symlink():
            links.append(path)
            continue
        if not is_plain and path.suffix.lower() != ".toml" and not _leads_somewhere(path):
            continue
        if not (path.is_dir() or path.suffix.lower() == ".toml"):
            continue
        # A link to a folder above would bring in everything beside this folder.
        if (real := Path(os.path.realpath(path))) in seen or real_top.is_relative_to(real):
            continue
        seen.add(real)
        if path.is_dir():
            plain += sorted(path.iterdir())
        else:
            yield path


def _leads_somewhere(link: Path) -> bool:
    """False for a link that loops. Raises for one whose target is missing, as jobs may be there."""
    try:
        link.stat()
    except OSError as error:
        if error.errno != errno.ELOOP:
            raise
        return False
    return True
