"""A whole crontab as a job file, in which each job runs what cron would."""

from collections.abc import Iterable

import tzlocal

from oncegate.adapters.crontab import differences, lines, writing
from oncegate.adapters.crontab.lines import Comment, Entry, Variable
from oncegate.adapters.crontab.names import Names
from oncegate.adapters.crontab.schedules import schedule
from oncegate.domain import targets
from oncegate.domain.errors import Invalid
from oncegate.ports.calendar import Calendar

MAX_LINES = 10_000
MAX_VARIABLES = 100
MAX_LINE_LENGTH = 10_000
"""Ten times what cron itself reads of a command."""
MAX_TOML_MIB = 16
MAX_MISTAKES = 20


def convert(
    text: str, calendar: Calendar, *, system: bool, timezone: str | None
) -> tuple[str, list[str]]:
    """The job file's text, and remarks. One `Invalid` names the lines that cannot be read."""
    text = text.removeprefix("\ufeff").removesuffix("\n")
    if text.count("\n") >= MAX_LINES:
        raise Invalid(f"A crontab has at most {MAX_LINES} lines.")
    zone = calendar.zone(timezone) if timezone else _machine_zone(calendar)
    job_file, remarks, mistakes = _JobFile(calendar, zone), [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if len(line) > MAX_LINE_LENGTH:
                raise Invalid(f"It is over {MAX_LINE_LENGTH} characters long.")
            said = job_file.add(lines.parse(line, system=system))
            remarks += [f"Line {number}: {remark}" for remark in said]
        except Invalid as error:
            mistakes.append(f"Line {number} cannot be read. {error.detail}")
        if len(mistakes) == MAX_MISTAKES:
            mistakes.append("The lines after that were not looked at.")
            break
        if job_file.size > MAX_TOML_MIB * 2**20:
            raise Invalid(f"The job file would be over its limit of {MAX_TOML_MIB} MiB.")
    if mistakes:
        raise Invalid("\n".join(mistakes))
    if not job_file.size:
        remarks.append("The crontab has no entries, so the job file has no jobs.")
    return job_file.text(), remarks


def _machine_zone(calendar: Calendar) -> str:
    try:
        return calendar.zone(tzlocal.get_localzone_name() or "")
    except (Invalid, LookupError, ValueError):
        raise Invalid("This machine's time zone has no known name; give the timezone.") from None


class _JobFile:
    """Takes a crontab's lines in order, because a variable holds only for the entries below it.

    What is set above the first entry becomes `[defaults]`, and each job adds what differs.
    """

    def __init__(self, calendar: Calendar, zone: str) -> None:
        self._calendar, self._zone = calendar, zone
        self._keys = {"timezone": zone, "timeout": "none", "cwd": "~", "stdin": ""}
        self._env: dict[str, str] = {}
        self._defaults: tuple[dict[str, str], dict[str, str]] | None = None
        self._comments: list[str] = []
        self._tables: list[str] = []
        self._names = Names()
        self._users: set[str] = set()
        self.size = 0

    def add(self, line: Comment | Variable | Entry | None) -> list[str]:
        """Returns the remarks on the line."""
        match line:
            case Comment():
                self._comments.append(line.text)
            case Variable():
                self._set(line.name, line.value)
                return list(differences.of_variable(line))
            case Entry():
                return self._add_job(line)
        return []

    def text(self) -> str:
        tables = self._tables or [self._defaults_table(), "\n[jobs]\n"]
        rest = ["\n", *map(writing.comment, self._comments)] if self._comments else []
        return "".join([writing.HEADER, *tables, *rest])

    def _set(self, name: str, value: str) -> None:
        if name == "SHELL":
            if len(value.split()) != 1:
                raise Invalid("SHELL must be one program with no arguments.")
            self._keys["shell"] = value
        elif name != "LOGNAME":
            if len(self._env) >= MAX_VARIABLES and name not in self._env:
                raise Invalid(f"A crontab sets at most {MAX_VARIABLES} variables.")
            self._env[targets.variable(name)] = value
        if name == "CRON_TZ":
            self._keys["timezone"] = self._calendar.zone(value) if value else self._zone
        if name == "HOME":
            if not value.startswith("/"):
                raise Invalid("HOME must be a full path, because cron expands nothing in it.")
            self._keys["cwd"] = value

    def _add_job(self, entry: Entry) -> list[str]:
        expression, remark = schedule(entry.schedule, self._calendar)
        remarks = [remark] if remark else []
        remarks += differences.of_entry(entry, self._keys.get("shell", targets.DEFAULT_SHELL))
        keys = {"schedule": expression} if expression else {}
        keys |= {"command": entry.command, **self._keys, "stdin": entry.stdin}
        if entry.user is not None:
            keys["user"] = targets.user_name(entry.user)
            keys["cwd"] = self._env.get("HOME", f"~{entry.user}")
            remarks += self._remarks_on_user(entry.user)
        if self._defaults is None:
            self._defaults = dict(self._keys), dict(self._env)
            self._tables.append(self._defaults_table())
        default_keys, default_env = self._defaults
        table = writing.table(
            f"jobs.{self._names.new(entry.command)}",
            _changed(keys, default_keys),
            _changed(self._env, default_env),
            above=self._comments,
            mail_to=self._env.get("MAILTO", ""),
        )
        self._tables.append(table)
        self._comments = []
        self.size += len(table.encode())
        return remarks

    def _remarks_on_user(self, user: str) -> Iterable[str]:
        if user in self._users:
            return ()
        self._users.add(user)
        return differences.of_user(user)

    def _defaults_table(self) -> str:
        return writing.table("defaults", self._keys, self._env, above=())


def _changed(values: dict[str, str], defaults: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if defaults.get(key) != value}
