"""The keyring, password hashing, rate limiting and test certificates."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from oncegate.adapters.keyring import PepperKeyring
from oncegate.adapters.limiter.memory import MemoryLimiter
from oncegate.domain.secret import Secret
from oncegate.entrypoints.bootstrap.extras import extra
from oncegate.entrypoints.settings import Settings
from oncegate.ports.keyring import Keyring
from oncegate.ports.limiter import Limiter
from oncegate.ports.passwords import Passwords
from oncegate.ports.store import Clock
from oncegate.ports.totp import Totp


def keyring(peppers: Callable[[], Sequence[Secret]]) -> Keyring:
    return PepperKeyring(peppers)


def passwords(cost: int) -> Passwords:
    from oncegate.adapters.passwords import BcryptPasswords

    return BcryptPasswords(cost)


def totp(public_url: str | None) -> Totp:
    from oncegate.adapters.totp import PyOtp

    return PyOtp(public_url)


def limiter(settings: Settings, keyring: Keyring, clock: Clock | None, capacity: int) -> Limiter:
    if settings.redis_url is not None:
        with extra("redis", "The setting 'redis_url'"):
            from oncegate.adapters.limiter.redis import RedisLimiter
        return RedisLimiter(settings.redis_url.value, keyring)
    return local_limiter(clock, capacity)


def local_limiter(clock: Clock | None, capacity: int) -> Limiter:
    if clock is None:
        return MemoryLimiter(capacity)
    return MemoryLimiter(capacity, lambda: clock().timestamp())


def self_signed(hosts: list[str], now: datetime, lifetime: timedelta) -> tuple[str, Secret]:
    from oncegate.adapters import certificates

    return certificates.self_signed(hosts, now, lifetime)
