"""The system's users that commands run as."""

import os
import pwd
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from oncegate.adapters.outbound.environment import inherited
from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.outbound.shortage import require_descriptors
from oncegate.adapters.runners.tree import send
from oncegate.domain.errors import Misconfigured
from oncegate.domain.messages import message
from oncegate.domain.values import Frozen

# `Popen` enters its `cwd` before it changes user, which would put the job inside a folder that its
# user may not reach. So a shell that already is that user enters it, and then becomes the command.
_ENTER = "/bin/sh", "-c", 'cd -- "$1" && unset OLDPWD && shift && exec "$@"', "oncegate"

_TEMPORARY_FOLDERS = "TMPDIR", "TMP", "TEMP"


class Account(Frozen):
    name: str
    home: str | None
    uid: int
    gid: int

    @classmethod
    def named(cls, name: str) -> "Account":
        entry = pwd.getpwnam(name)
        return cls(name, entry.pw_dir, entry.pw_uid, entry.pw_gid)

    @classmethod
    def own(cls) -> "Account":
        uid, gid = os.geteuid(), os.getegid()
        try:
            entry = pwd.getpwuid(uid)
        except KeyError:  # containers often run under an id that has no name
            return cls(str(uid), os.environ.get("HOME"), uid, gid)
        return cls(entry.pw_name, os.environ.get("HOME", entry.pw_dir), uid, gid)

    @property
    def is_foreign(self) -> bool:
        return self.uid != os.geteuid()

    def environment(self, shell: str) -> dict[str, str]:
        env = {**inherited(), "LOGNAME": self.name, "USER": self.name, "SHELL": shell}
        if self.home is not None:
            env["HOME"] = self.home
        if self.is_foreign:
            for name in _TEMPORARY_FOLDERS:  # the worker's may be closed to this user
                env.pop(name, None)
        return env

    def spawn(
        self,
        arguments: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        stdin: int,
        stdout: int,
        *,
        stderr: bool,
    ) -> subprocess.Popen[bytes]:
        """Start a program as this user, in a session of its own.

        With *stderr*, its error output joins *stdout*. Otherwise that is discarded.
        """
        foreign = self.is_foreign
        if foreign:
            # Let the user open /dev/stdin and /dev/stderr. No one else can reach these pipes.
            os.fchmod(stdin, 0o444)
            os.fchmod(stdout, 0o666)
        return subprocess.Popen(  # noqa: S603
            [*_ENTER, cwd, *arguments] if foreign else arguments,
            stdin=stdin,
            stdout=stdout,
            stderr=stdout if stderr else subprocess.DEVNULL,
            cwd="/" if foreign else cwd,
            env=env,
            start_new_session=True,
            user=self.uid if foreign else None,
            group=self.gid if foreign else None,
            extra_groups=self.groups() if foreign else None,
        )

    def groups(self) -> list[int]:
        return os.getgrouplist(self.name, self.gid)


def account_for(user: str | None, run_as: Collection[str]) -> Account:
    """Who runs a job with this `user`, on a worker that may switch to the users in *run_as*."""
    if user is None:
        return Account.own()
    require_descriptors()
    try:
        account = Account.named(user)
    except KeyError:
        raise Failure(
            message("user_unknown", "The worker's machine has no user %(user)s.", user=user)
        ) from None
    if account.is_foreign and user not in run_as:
        raise Failure(
            message(
                "user_not_allowed", "The worker was not started with --run-as %(user)s.", user=user
            )
        )
    return account


def require_switchable(users: Iterable[str], private: Sequence[Path]) -> None:
    """Refuse a user whom this process cannot become and stop, or who can reach a *private* path."""
    for user in sorted(users):
        try:
            account = Account.named(user)
        except (KeyError, ValueError):
            raise Misconfigured(f"--run-as names {user!r}, but there is no such user.") from None
        if not account.is_foreign:
            continue
        # A process that is not root would hand its right to switch user on to every command.
        if os.geteuid() != 0 or not _can_control(account):
            raise Misconfigured(
                f"--run-as {user} needs a worker that runs as root, "
                "with the capabilities SETUID, SETGID and KILL."
            )
        for path in private:
            with _shell(account, 'test -r "$0" || test -w "$0"', str(path)) as probe:
                if probe.wait() == 0:
                    raise Misconfigured(
                        f"The user {user} can read or change {path}, and so could that user's "
                        "jobs. Close it to them, or leave them out of --run-as."
                    )


def _can_control(account: Account) -> bool:
    try:
        with _shell(account, "read line") as probe:
            return send(probe.pid, 0)
    except PermissionError:
        return False


def _shell(account: Account, *arguments: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(  # noqa: S603
        ["/bin/sh", "-c", *arguments],
        stdin=subprocess.PIPE,
        cwd="/",
        env={},
        user=account.uid,
        group=account.gid,
        extra_groups=account.groups(),
    )
