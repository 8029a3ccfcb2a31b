"""`gate.users`."""

from typing import Annotated

from oncegate.domain.access.grants import Permission, Role
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.secret import Secret
from oncegate.domain.text import member
from oncegate.entrypoints.library.inputs import (
    GROUPS,
    JOBS,
    Names,
    names,
)
from oncegate.entrypoints.library.operations import (
    Input,
    Local,
    M,
    Part,
)
from oncegate.entrypoints.views.access import DisabledUser, Token, User
from oncegate.usecases.people import second_factors, users

Name = Annotated[str, Input("The user's name.", "NAME")]
ROLE = Input("A buyer signs in on a paired device, the others in the console.", "|".join(Role))
CAN = Input(f"{', '.join(Permission)} or 'tokens:*'.", "PERMISSION", "--can")
TEAMS = Input("A team that approvals can name.", "TEAM", "--team")
AllJobs = Annotated[bool, Input("Grant a viewer or an operator every job.")]
UserList = list[User]


class Users(Part[M]):
    @Local(adds=True)
    def create(
        self,
        name: Name,
        *,
        role: Annotated[str, ROLE],
        password: str,
        can: Annotated[Names, CAN] = (),
        jobs: Annotated[Names, JOBS] = (),
        groups: Annotated[Names, GROUPS] = (),
        all_jobs: AllJobs = False,
        teams: Annotated[Names, TEAMS] = (),
    ) -> User:
        """Make a user.

        A viewer or an operator needs jobs or groups, or else all jobs, and can hold `audit:read`.
        An admin can hold token permissions, such as `tokens:*`.
        """
        kind = member(role, Role, "role")
        spec = users.UserSpec(
            jobs=names(jobs), groups=names(groups), all_jobs=all_jobs, teams=names(teams)
        )
        hashed = users.hash_password(self._runtime.passwords, Secret(password))
        return User.of(self._write(users.create, name, kind, names(can), hashed, spec))

    @Local()
    def update(
        self,
        name: Name,
        *,
        role: Annotated[str | None, ROLE] = None,
        can: Annotated[Names | None, CAN] = None,
        jobs: Annotated[Names | None, JOBS] = None,
        groups: Annotated[Names | None, GROUPS] = None,
        all_jobs: AllJobs = False,
        teams: Annotated[Names | None, TEAMS] = None,
    ) -> User:
        """Change a user's role, grant, teams or permissions, from their next request on.

        What you give replaces what was there. Jobs, groups and "all jobs" are one grant.
        """
        spec = users.UserSpec(
            role=None if role is None else member(role, Role, "role"),
            can=names(can),
            jobs=names(jobs),
            groups=names(groups),
            all_jobs=all_jobs,
            teams=names(teams),
        )
        return User.of(self._write(users.update, name, spec))

    @Local()
    def list(self) -> UserList:
        """List the users."""
        return [User.of(user) for user in self._read(users.page, EVERYTHING).records]

    @Local()
    def enable(self, name: Name) -> User:
        """Let a user sign in again."""
        return User.of(self._write(users.set_enabled, name, True))

    @Local()
    def disable(
        self,
        name: Name,
        *,
        revoke_tokens: Annotated[bool, Input("Revoke the tokens that they issued.")] = False,
    ) -> DisabledUser:
        """Sign a user out everywhere, keep them out, and list the tokens that they issued."""
        user, issued = self._write(users.disable, name, revoke_tokens)
        now = self._runtime.now()
        return DisabledUser.of(user, tokens=[Token.of(token, now) for token in issued])

    @Local()
    def set_password(self, name: Name, password: str) -> User:
        """Set a password, and sign the user out everywhere."""
        hashed = users.hash_password(self._runtime.passwords, Secret(password))
        return User.of(self._write(users.set_password, name, hashed))

    @Local()
    def reset_second_factor(self, name: Name) -> User:
        """Remove a lost second factor, and sign the user out everywhere."""
        return User.of(self._write(second_factors.reset, name))

    @Local()
    def set_permissions(self, name: Name, can: Annotated[Names, CAN] = ()) -> User:
        """Replace a user's permissions. If none is given, none is left."""
        return User.of(self._write(users.set_permissions, name, names(can)))
