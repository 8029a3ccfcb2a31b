"""Where a job will behave differently from its line in the crontab, or crons disagree."""

import pwd
import re
import shutil
from collections.abc import Iterator

from oncegate.adapters.crontab.lines import Entry, Variable
from oncegate.domain.jobs.rules import REBOOT
from oncegate.domain.jobs.secret_parts import embedded

NEEDS_BASH = 'The job gets shell = "/bin/bash", because dash reads \'&>\' as "in the background".'
_BACKGROUND = re.compile(r"(?<![&>|<\\])&(?:\s|$|\))|\b(?:setsid|screen -d|tmux new)")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*" """, re.VERBOSE)
_OF_VARIABLE = {
    "CRON_TZ": (
        "The jobs below fire in this zone, as in cronie. "
        "Debian's cron ignores CRON_TZ, and fired them in the machine's."
    ),
    "LOGNAME": "LOGNAME is left out, because cron does not let a crontab change it.",
    "RANDOM_DELAY": "The jobs start on time, with no random delay.",
}


def of_variable(variable: Variable) -> Iterator[str]:
    name, value = variable.name, variable.value
    if name in _OF_VARIABLE:
        yield _OF_VARIABLE[name]
    if name == "MAILTO" and value:
        yield (
            "No mail is sent until you fill in the commented 'notify'. "
            "It then reports failures, and not every run that prints something."
        )
    if value != value.rstrip():
        yield f"{name} keeps the spaces at its end, as crontab(5) says. Debian's cron drops them."
    if value.startswith(("'", '"')) and value.rstrip()[1:].endswith(value[0]):
        yield f"{name} keeps its inner pair of quotes. Debian's cron drops both pairs."


def of_entry(entry: Entry, *, busybox: bool) -> Iterator[str]:
    unquoted = _QUOTED.sub("", entry.command).partition(" #")[0]
    first_word = entry.command.split(maxsplit=1)[0]
    if entry.schedule.lower() == REBOOT:
        yield "It runs when a worker first starts after a boot, so start the worker at boot."
    if _BACKGROUND.search(unquoted):
        yield "What the command leaves running is ended when it exits; cron would let it run on."
    if "\\\\" in entry.written and not busybox:
        yield "Two backslashes become one, as in Debian's cron. Other crons keep both."
    if entry.is_cut:
        yield (
            "The command ends at the bare %, and the rest is its stdin, as in cronie and Debian's "
            "cron. BusyBox keeps the whole line; for its crontabs, import with --busybox."
        )
    if holds_secret(entry.command):
        yield (
            "The command seems to hold a secret, which admins would see and no mask would hide. "
            "Move it to env, with secret_env or secret_file."
        )
    if first_word.startswith("-"):
        yield "Options before the command, such as BSD's -n, are not understood; remove them."
    if first_word in ("*", "?"):
        yield "Cron reads five time fields, so the sixth has become the start of the command."
    if entry.user is None and _is_user(first_word) and not shutil.which(first_word):
        yield f"The command begins with the user {first_word}; is --system missing?"


def holds_secret(text: str) -> bool:
    """Whether it spells out a password, rather than reading one from a variable or a command."""
    return any(not value.startswith(("$", "`")) for value in embedded(text))


def of_user(user: str) -> Iterator[str]:
    yield f"Jobs of {user} run only on a worker that is this user, or has --run-as {user}."
    if not _is_user(user):
        yield f"This machine has no user {user}; the worker that runs the jobs must have one."


def _is_user(name: str) -> bool:
    try:
        pwd.getpwnam(name)
    except KeyError:
        return False
    return True
