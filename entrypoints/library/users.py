"""`gate.users`."""

from oncegate.domain.paging import EVERYTHING
from oncegate.domain.secret import Secret
from oncegate.domain.text import member
from oncegate.domain.users import Role
from oncegate.entrypoints.library.part import Names, Part, names
from oncegate.entrypoints.views import User
from oncegate.usecases import users

UserList = list[User]


class Users(Part):
    def create(self, name: str, *, role: str, password: str, can: Names = ()) -> User:
        """*role* is `admin` or `buyer`. An admin *can* hold permissions, such as `tokens:*`."""
        core, kind = self._core(), member(role, Role, "role")
        hashed = users.hash_password(core.passwords, Secret(password))
        return User.of(
            core.store.write(users.create, core.operator, name, kind, names(can), hashed)
        )

    def list(self) -> UserList:
        core = self._core()
        page = core.store.read(users.page, core.operator, EVERYTHING)
        return [User.of(user) for user in page.records]

    def enable(self, name: str) -> User:
        core = self._core()
        return User.of(core.store.write(users.set_enabled, core.operator, name, True))

    def disable(self, name: str) -> User:
        """Also ends the user's sessions and access tokens, which enabling does not revive."""
        core = self._core()
        return User.of(core.store.write(users.set_enabled, core.operator, name, False))

    def set_password(self, name: str, password: str) -> User:
        """Also ends the user's sessions and access tokens."""
        core = self._core()
        hashed = users.hash_password(core.passwords, Secret(password))
        return User.of(core.store.write(users.set_password, core.operator, name, hashed))

    def set_permissions(self, name: str, can: Names) -> User:
        core = self._core()
        return User.of(core.store.write(users.set_permissions, core.operator, name, names(can)))
