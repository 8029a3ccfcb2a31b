"""Proving a password, for every login. Each guess is counted first, and costs one bcrypt.

Whatever is wrong with a guess, it takes the same time and gets the same answer.
"""

import re
from collections.abc import Awaitable, Callable, Iterable
from ipaddress import IPv6Network
from typing import ParamSpec, Protocol, Self, TypeVar

from oncegate.domain.access.grants import address
from oncegate.domain.access.principals import AdminPrincipal, Origin
from oncegate.domain.access.roles import Role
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
"""What a guesser would try at any gate, besides the names of the user and the tenant."""
_STAND_IN = Secret("stands in for what bcrypt cannot take")


class Offload(Protocol):
    """Runs slow work off the event loop."""

    def __call__(
        self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]: ...


class Guess(Frozen):
    name: str | None
    """None if no user could have the name that was typed."""
    password: Secret
    counted_as: tuple[str, ...]
    """The keys under which the throttle counts it."""

    @classmethod
    def at_login(cls, role: Role, name: str, password: Secret, origin: Origin) -> Self:
        """It is counted for its address, and for its address and name together.

        A success clears both. Signing in to one's own account thus clears no other name's count.
        """
        name = name.strip()
        possible = name if is_label(name) else None
        # The name is hashed, because people type passwords into the wrong field.
        who = Secret(name_key(possible or "")).sha256.hex()
        source = f"login:{role}:{_source(origin)}"
        return cls(possible, password, (source, f"{source}:{who}"))

    @classmethod
    def again(cls, person: AdminPrincipal, password: Secret) -> Self:
        """It is counted for the user, because a stolen session may guess from any address."""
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
        """Return *user* if the guess is their password. With no user, do the same work."""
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
    """Whether it holds one of *words*, and besides them only digits, spaces and punctuation."""
    keys = sorted(map(name_key, words), reverse=True)  # So that "adam" is tried before "ada".
    rest, found = re.subn("|".join(map(re.escape, keys)), "", name_key(password.value))
    return found > 0 and not any(map(str.isalpha, rest))


def _source(origin: Origin) -> object:
    """One IPv6 subscriber has a whole /64 to guess from."""
    source = address(origin.address)
    return (
        IPv6Network((int(source), 64), strict=False) if source and source.version == 6 else source
    )
