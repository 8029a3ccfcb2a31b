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
        runtime, kind = self._runtime(), member(role, Role, "role")
        hashed = users.hash_password(runtime.passwords, Secret(password))
        return User.of(
            runtime.store.write(users.create, runtime.local_caller, name, kind, names(can), hashed)
        )

    def list(self) -> UserList:
        runtime = self._runtime()
        page = runtime.store.read(users.page, runtime.local_caller, EVERYTHING)
        return [User.of(user) for user in page.records]

    def enable(self, name: str) -> User:
        runtime = self._runtime()
        return User.of(runtime.store.write(users.set_enabled, runtime.local_caller, name, True))

    def disable(self, name: str) -> User:
        """Also ends the user's sessions and access tokens, which enabling does not revive."""
        runtime = self._runtime()
        return User.of(runtime.store.write(users.set_enabled, runtime.local_caller, name, False))

    def set_password(self, name: str, password: str) -> User:
        """Also ends the user's sessions and access tokens."""
        runtime = self._runtime()
        hashed = users.hash_password(runtime.passwords, Secret(password))
        return User.of(runtime.store.write(users.set_password, runtime.local_caller, name, hashed))

    def set_permissions(self, name: str, can: Names) -> User:
        runtime = self._runtime()
        return User.of(
            runtime.store.write(users.set_permissions, runtime.local_caller, name, names(can))
        )
