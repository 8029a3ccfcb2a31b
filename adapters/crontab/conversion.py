"""A whole crontab as a job file, in which each job runs what cron would."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import tzlocal

from oncegate.adapters.crontab import differences, lines, writing
from oncegate.adapters.crontab.lines import Comment, Entry, Variable
from oncegate.adapters.crontab.names import Names
from oncegate.adapters.crontab.schedules import schedule
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import targets
from oncegate.domain.jobs.secret_parts import is_secret_name
from oncegate.domain.jobs.targets import SecretEnv
from oncegate.ports.calendar import Calendar

MAX_LINES = 10_000
MAX_VARIABLES = 100
MAX_LINE_LENGTH = 10_000
"""Ten times what cron itself reads of a command."""
MAX_TOML_MIB = 16
MAX_MISTAKES = 20

_BUSYBOX_VARIABLES = "MAILTO", "SHELL", "PATH"
_FLAGS = "", "0", "1", "true", "false", "yes", "no", "on", "off"

T = TypeVar("T")


def convert(
    text: str,
    calendar: Calendar,
    *,
    system: bool,
    timezone: str | None,
    busybox: bool = False,
    runs_on: tuple[str, ...] = (),
) -> tuple[str, list[str]]:
    """The job file's text, and remarks. One `Invalid` names the lines that cannot be read."""
    text = text.removeprefix("\ufeff").removesuffix("\n")
    if text.count("\n") >= MAX_LINES:
        raise Invalid(f"A crontab has at most {MAX_LINES} lines.")
    zone = calendar.zone(timezone) if timezone else _machine_zone(calendar)
    job_file, remarks, mistakes = _JobFile(calendar, zone, busybox, runs_on), [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if len(line) > MAX_LINE_LENGTH:
                raise Invalid(f"It is over {MAX_LINE_LENGTH} characters long.")
            said = job_file.add(lines.parse(line, system=system, busybox=busybox))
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

    def __init__(
        self, calendar: Calendar, zone: str, busybox: bool, runs_on: tuple[str, ...]
    ) -> None:
        self._calendar, self._zone, self._busybox = calendar, zone, busybox
        self._keys = {"timezone": zone, "timeout": "none", "cwd": "~", "stdin": ""}
        self._placement = {"runs_on": runs_on} if runs_on else {}
        self._env: dict[str, str] = {}
        self._secrets: dict[str, dict[str, SecretEnv]] = {}
        self._defaults: tuple[writing.Keys, writing.Env] | None = None
        self._comments: list[str] = []
        self._tables: list[str] = []
        self._names = Names()
        self._users: set[str] = set()
        self.size = 0

    def add(self, line: Comment | Variable | Entry | None) -> list[str]:
        """Returns the remarks on the line."""
        match line:
            case Comment():
                if differences.holds_secret(line.text):
                    return ["The comment seems to hold a secret, so it is left out."]
                self._comments.append(line.text)
            case Variable() if self._busybox and line.name not in _BUSYBOX_VARIABLES:
                return [f"{targets.variable(line.name)} is left out, because BusyBox ignores it."]
            case Variable():
                self._set(line.name, line.value)
                if _is_secret(line):
                    return [self._withhold(line)]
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

    def _withhold(self, variable: Variable) -> str:
        """Replace a secret value with a `secret_env`. Each distinct value gets its own variable."""
        name, known = variable.name, self._secrets.setdefault(variable.name, {})
        source = SecretEnv(f"{name}_{len(known) + 1}" if known else name)
        source = known.setdefault(variable.value, source)
        return (
            f"{name} looks like a secret, so its value is left out. Set {source.secret_env} in the "
            "worker's environment, or change its secret_env to a secret_file."
        )

    def _written_env(self) -> writing.Env:
        withheld = self._secrets
        return {name: withheld.get(name, {}).get(value, value) for name, value in self._env.items()}

    def _add_job(self, entry: Entry) -> list[str]:
        expression, remarks = schedule(
            entry.schedule, self._calendar, seed=entry.written, busybox=self._busybox
        )
        shell = self._keys.get("shell", targets.DEFAULT_SHELL)
        remarks += differences.of_entry(entry, busybox=self._busybox)
        keys = {"schedule": expression} if expression else {}
        keys |= {"command": entry.command, **self._keys, "stdin": entry.stdin}
        if "shell" not in keys and targets.has_bash_redirection(entry.command):
            keys["shell"] = shell if self._busybox else "/bin/bash"  # BusyBox's sh knows `&>`.
            remarks += [] if self._busybox else [differences.NEEDS_BASH]
        elif shell == targets.DEFAULT_SHELL and targets.has_bash_redirection(entry.command):
            remarks.append(targets.BASH_REDIRECTION)
        if entry.user is not None:
            keys["user"] = targets.user_name(entry.user)
            keys["cwd"] = self._env.get("HOME", f"~{entry.user}")
            remarks += self._remarks_on_user(entry.user)
        if self._defaults is None:
            self._defaults = dict(self._keys), self._written_env()
            self._tables.append(self._defaults_table())
        default_keys, default_env = self._defaults
        table = writing.table(
            f"jobs.{self._names.new(entry.command)}",
            _changed(keys, default_keys),
            _changed(self._written_env(), default_env),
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
        keys = {**self._keys, **self._placement}
        return writing.table("defaults", keys, self._written_env(), above=())


def _is_secret(variable: Variable) -> bool:
    if is_secret_name(variable.name):
        return variable.value.lower() not in _FLAGS
    return differences.holds_secret(variable.value)


def _changed(values: Mapping[str, T], defaults: Mapping[str, T]) -> dict[str, T]:
    return {key: value for key, value in values.items() if defaults.get(key) != value}
