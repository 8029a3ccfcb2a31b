"""Verifying passwords. Every attempt is rate-limited first, and then costs one bcrypt.

Every kind of failure takes the same time and gets the same error.
"""

import re
from collections.abc import Awaitable, Callable, Iterable
from ipaddress import IPv6Network
from typing import ParamSpec, Protocol, Self, TypeVar

from oncegate.domain.access.grants import Role, address
from oncegate.domain.access.principals import AdminPrincipal, Origin
from oncegate.domain.errors import InvalidCredentials
from oncegate.domain.people.users import User, name_key, password_fault
from oncegate.domain.secret import Secret
from oncegate.domain.text import is_label
from oncegate.domain.values import Frozen
from oncegate.ports.keyring import Keyring
from oncegate.ports.limiter import Limiter, Quota
from oncegate.ports.passwords import Passwords
from oncegate.ports.store import Store
from oncegate.ports.totp import Totp

P = ParamSpec("P")
T = TypeVar("T")

ATTEMPTS, WINDOW = 10, 300
CONTEXT_WORDS = "oncegate", "console", "password", *Role
"""Words that an attacker would try at any gate, besides the names of the user and the tenant."""
_STAND_IN = Secret("stands in for what bcrypt cannot take")


class Offload(Protocol):
    """Runs slow work off the event loop."""

    def __call__(
        self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]: ...


class Guess(Frozen):
    name: str | None
    """The user name, or None if what was typed is not a valid name."""
    password: Secret
    counted_as: tuple[str, ...]
    """The rate-limit keys that the attempt is counted under."""

    @classmethod
    def at_login(cls, role: Role, name: str, password: Secret, origin: Origin) -> Self:
        """Build a login attempt, which is counted for its address, and for its address and name
        together.

        A success clears both counts. An attacker who signs in to their own account therefore does
        not clear the count for a victim's name.
        """
        name = name.strip()
        possible = name if is_label(name) else None
        # The name is hashed, because people type passwords into the wrong field.
        who = Secret(name_key(possible or "")).sha256.hex()
        source = f"login:{role}:{_source(origin)}"
        return cls(possible, password, (source, f"{source}:{who}"))

    @classmethod
    def again(cls, person: AdminPrincipal, password: Secret) -> Self:
        """Build a re-authentication attempt, counted by user: a thief can change address."""
        return cls(person.username, password, (f"password:{person.username}",))


class Verifier(Frozen):
    """The ports that a login needs."""

    store: Store
    passwords: Passwords
    throttle: Limiter
    offload: Offload
    keyring: Keyring
    totp: Totp

    async def prove(self, guess: Guess, user: User | None) -> User:
        """Return *user* if the password is right. An unknown user takes just as long to refuse."""
        quotas = [Quota(key, ATTEMPTS, WINDOW) for key in guess.counted_as]
        for quota in quotas:
            await self.throttle.hit_async(quota)
        return await self.offload(self._verify, guess.password, user, quotas)

    def _verify(self, password: Secret, user: User | None, quotas: list[Quota]) -> User:
        if password_fault(password):
            user, password = None, _STAND_IN
        if not self.passwords.verify(password, user.password_hash if user else None) or not user:
            raise InvalidCredentials
        for quota in quotas:
            self.throttle.clear(quota)
        return user


def is_built_from(password: Secret, words: Iterable[str]) -> bool:
    """Whether *password* is only some of *words* plus digits, spaces and punctuation."""
    # Reverse order makes the pattern try "adam" before its prefix "ada".
    keys = sorted(map(name_key, words), reverse=True)
    rest, found = re.subn("|".join(map(re.escape, keys)), "", name_key(password.value))
    return found > 0 and not any(map(str.isalpha, rest))


def _source(origin: Origin) -> object:
    """Return the address to rate-limit. For IPv6 that is the /64, which one subscriber controls."""
    source = address(origin.address)
    return (
        IPv6Network((int(source), 64), strict=False) if source and source.version == 6 else source
    )
