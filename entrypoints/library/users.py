"""`gate.users`."""

from oncegate.domain.access.roles import Role
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.secret import Secret
from oncegate.domain.text import member
from oncegate.entrypoints.library.part import Names, Part, names
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.access import DisabledUser, Token, User
from oncegate.usecases.people import second_factors, users

UserList = list[User]


class Users(Part):
    def create(
        self,
        name: str,
        *,
        role: str,
        password: str,
        can: Names = (),
        jobs: Names = (),
        groups: Names = (),
        all_jobs: bool = False,
        teams: Names = (),
    ) -> User:
        """*role* is `admin`, `operator`, `viewer` or `buyer`.

        An operator or a viewer needs *jobs* or *groups*, or else *all_jobs*, and *can* hold
        `audit:read`. An admin *can* hold token permissions, such as `tokens:*`.
        """
        runtime, kind = self._runtime(), member(role, Role, "role")
        spec = users.UserSpec(
            jobs=names(jobs), groups=names(groups), all_jobs=all_jobs, teams=names(teams)
        )
        hashed = users.hash_password(runtime.passwords, Secret(password))
        caller = runtime.local_caller
        return User.of(
            runtime.store.write(users.create, caller, name, kind, names(can), hashed, spec)
        )

    def update(
        self,
        name: str,
        *,
        role: str | None = None,
        can: Names | None = None,
        jobs: Names | None = None,
        groups: Names | None = None,
        all_jobs: bool = False,
        teams: Names | None = None,
    ) -> User:
        """Replace what is given, from the person's next request on.

        *jobs*, *groups* and *all_jobs* are one grant, so giving any of them replaces all three.
        """
        runtime = self._runtime()
        spec = users.UserSpec(
            role=None if role is None else member(role, Role, "role"),
            can=None if can is None else names(can),
            jobs=None if jobs is None else names(jobs),
            groups=None if groups is None else names(groups),
            all_jobs=all_jobs,
            teams=None if teams is None else names(teams),
        )
        return User.of(runtime.store.write(users.update, runtime.local_caller, name, spec))

    def list(self) -> UserList:
        runtime = self._runtime()
        page = runtime.store.read(users.page, runtime.local_caller, EVERYTHING)
        return [User.of(user) for user in page.records]

    def enable(self, name: str) -> User:
        runtime = self._runtime()
        return User.of(runtime.store.write(users.set_enabled, runtime.local_caller, name, True))

    def disable(self, name: str, *, revoke_tokens: bool = False) -> DisabledUser:
        """Also ends the user's sessions and access tokens, which enabling does not revive.

        The service tokens that they issued go on working, unless *revoke_tokens* is set.
        """
        runtime = self._runtime()
        user, issued = runtime.store.write(users.disable, runtime.local_caller, name, revoke_tokens)
        return DisabledUser.of(user, tokens=[Token.of(token, runtime.now()) for token in issued])

    def set_password(self, name: str, password: str) -> User:
        """Also ends the user's sessions and access tokens."""
        runtime = self._runtime()
        hashed = users.hash_password(runtime.passwords, Secret(password))
        return User.of(runtime.store.write(users.set_password, runtime.local_caller, name, hashed))

    def reset_second_factor(self, name: str) -> User:
        """Remove a second factor that its owner has lost. Their sessions end with it."""
        runtime = self._runtime()
        return User.of(runtime.store.write(second_factors.reset, runtime.local_caller, name))

    def set_permissions(self, name: str, can: Names) -> User:
        runtime = self._runtime()
        return User.of(
            runtime.store.write(users.set_permissions, runtime.local_caller, name, names(can))
        )


class AsyncUsers(Async[Users]):
    create = Twin(Users.create)
    update = Twin(Users.update)
    list = Twin(Users.list)
    enable = Twin(Users.enable)
    disable = Twin(Users.disable)
    set_password = Twin(Users.set_password)
    reset_second_factor = Twin(Users.reset_second_factor)
    set_permissions = Twin(Users.set_permissions)
