"""A whole file: its text, its defaults and its jobs."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from oncegate.adapters.jobfile import inline, rules, steps, targets
from oncegate.adapters.jobfile.calendars import closed_days
from oncegate.adapters.jobfile.mistakes import Keys, Mistakes, quoted
from oncegate.adapters.jobfile.params import params
from oncegate.adapters.jobfile.values import (
    Readers,
    SpeltFloat,
    Values,
    accepted,
    integer,
    keys,
    table,
    trimmed,
)
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import pools, sources
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import PatternCheck, Unmatched, require_matched
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.domain.paths import absolute
from oncegate.domain.workflows import nesting
from oncegate.ports.calendar import Calendar
from oncegate.ports.patterns import Patterns

MAX_MIB = 16

_ALTERNATIVES = (targets.KINDS, ("schedule", "at"))
_MERGED = ("env", "params")
_POSITION = re.compile(r"at line ([0-9]+), column ([0-9]+)\)$")
_LOOKALIKE = re.compile(r"[\u00a0\u2000-\u200b\u2018-\u201f\u202f\u3000\ufeff\uff01-\uff5e]")


def pool_sizes(value: object) -> dict[str, int]:
    written, mistakes, sizes = table(value), Mistakes(), {}
    if len(written) > pools.MAX_IN_A_FILE:
        raise Invalid(f"A file defines at most {pools.MAX_IN_A_FILE} pools.")
    for name, size in written.items():
        with mistakes.under(name):
            sizes[pools.name(name, "A pool's name")] = pools.size(integer(size))
    mistakes.raise_any()
    return sizes


def read(path: Path, calendar: Calendar, *, in_folder: bool = False) -> JobFile:
    """The file's jobs and pools, in its order. Raises one `Invalid` that lists all its mistakes."""
    mistakes = Mistakes()
    document = keys(
        _load(path),
        {
            "defaults": table,
            "jobs": table,
            "pools": pool_sizes,
            "calendars": partial(closed_days, calendar),
            "source": _source,
        },
        mistakes,
    )
    defines_more = in_folder and document.keys() - {"defaults", "source"}
    if "jobs" not in document and not defines_more:
        # A file that was emptied by accident must not prune every job.
        mistakes.add("The file has no [jobs.NAME] table; to mean no jobs, write an empty [jobs].")
    sections = accepted(document)
    job_keys = readers(_folder(path), calendar)
    with mistakes.under("defaults"):
        in_defaults = Mistakes()
        defaults = keys(sections.get("defaults", {}), job_keys, in_defaults)
        if defaults.pop("renamed_from", None):
            in_defaults.add("The key belongs to one job, and cannot be a default.", "renamed_from")
        in_defaults.raise_any()

    def read_job(name: str, job: object, defaults: Values, found: Mistakes) -> Definition | None:
        own = keys(job, job_keys, found)
        values = _with_defaults(own, defaults)
        if "steps" in values:
            values = steps.own_rules(values, own, found)
        return rules.assemble(name, targets.target(values, own, found), values, calendar, found)

    def read_step(name: str, job: Values) -> Definition | None:
        found = Mistakes()
        definition = read_job(name, job, inline.defaults_for_steps(defaults), found)
        found.raise_any()
        return definition

    definitions = []
    for name, job in sections.get("jobs", {}).items():
        with mistakes.under("jobs", name):
            in_job = Mistakes()
            written, carried = inline.split(name, job, in_job)
            bare = read_job(name, written, defaults, in_job)
            if definition := inline.joined(bare, carried, read_step, in_job):
                definitions.append(definition)
            in_job.raise_any()
    if mistakes.found:
        raise mistakes.refusal(partial(_place, path))
    if not in_folder:
        nesting.check(definitions, {each.name: each for each in definitions}.get, all_known=False)
    return JobFile(
        definitions,
        sections.get("pools", {}),
        sections.get("calendars", {}),
        source=sections.get("source"),
    )


def match_defaults(path: Path, definitions: Iterable[Definition], patterns: Patterns) -> None:
    """Refuse the first default, choice or value of a schedule that does not match its pattern."""
    seen, matched = set(), set[PatternCheck]()
    for job in definitions:
        for entry in job.rules.schedule_entries:
            try:
                require_matched(job.rules.params, entry.params, matched)
            except Unmatched as unmatched:
                answers = patterns.match(unmatched.checks)
                if sum(answers) < len(unmatched.checks):
                    place = _place(path, ("jobs", job.name, "schedule"))
                    raise Invalid(f"{place}: A value must match its parameter's pattern.") from None
                matched.update(unmatched.checks)
        for param in job.rules.params:
            if param in seen or not (checks := param.declared_checks()):
                continue
            seen.add(param)
            answers = patterns.match(checks)
            place = _place(path, ("jobs", job.name, "params", param.name))
            if not all(answers):
                raise Invalid(f"{place}: The default and the choices must match the job's pattern.")
            if len(answers) < len(checks):
                raise Invalid(f"{place}: The pattern takes too long on the default or a choice.")


def readers(folder: Path, calendar: Calendar) -> Readers:
    """A reader for each key of a job whose file is in *folder*."""
    tables = {"steps": steps.workflow, "params": params}
    return {**targets.readers(folder), **rules.readers(calendar, folder), **tables}


def located(path: Path) -> Path:
    """The absolute path of a file or folder, as the user reached it."""
    return absolute(_folder(path) / path.name)


def _source(value: object) -> str:
    return sources.name(trimmed(value))


def _folder(path: Path) -> Path:
    """The file's folder as the user reached it, through any links."""
    # The system gives the current folder with its links resolved. The shell's PWD keeps them.
    entered = Path(os.environ.get("PWD", ""))
    with suppress(OSError):
        if entered.is_absolute() and entered.samefile("."):
            return absolute(entered / path.parent)
    return absolute(path.parent.absolute())


def _load(path: Path) -> Values:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MIB * 2**20 + 1)
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_MIB * 2**20:
        raise Invalid(f"{path} is over the limit of {MAX_MIB} MiB for a job file.")
    try:
        text = data.decode("utf-8-sig")
        return tomllib.loads(text, parse_float=SpeltFloat)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path} is not UTF-8 text (at line {line}); save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} is not valid TOML: {error}{_hint(text, error)}") from None


def _hint(text: str, error: Exception) -> str:
    """Name the character at the error if it only looks like an ASCII space or quote."""
    if position := _POSITION.search(str(error)):
        line, column = (int(number) - 1 for number in position.groups())
        if odd := _LOOKALIKE.match(text.split("\n")[line], column):
            return f"; the character there is a {unicodedata.name(odd[0]).lower()}."
    return "."


def _with_defaults(own: Values, defaults: Values) -> Values:
    overruled = {key for group in _ALTERNATIVES if any(map(own.get, group)) for key in group}
    values = {key: value for key, value in defaults.items() if key not in overruled} | own
    if "memory" not in own and not (values.get("command") or values.get("isolate")):
        values.pop("memory", None)  # The default is for the jobs that have processes of their own.
    if "poll" not in own and not (values.get("command") or values.get("python")):
        values.pop("poll", None)
    for key in _MERGED:
        if key in accepted(own) and key in accepted(defaults):
            values[key] = defaults[key] | own[key]
    return values


def _place(path: Path, where: Keys) -> str:
    match where:
        case ():
            return str(path)
        case ("jobs", name):
            return f"{path}, job {quoted(name)}"
        case ("jobs", name, *below):
            return f"{path}, job {quoted(name)}, key {quoted(*below)}"
    return f"{path}, key {quoted(*where)}"
