"""Counting in Redis, for all nodes at once."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from limits.storage import RedisStorage
from redis import AuthenticationError, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from oncegate.adapters.threads import Pool
from oncegate.domain.errors import Misconfigured, RateLimited, Unavailable
from oncegate.domain.secret import Secret
from oncegate.ports.keyring import Keyring
from oncegate.ports.limiter import Quota

THREADS, BACKLOG = 8, 4096
CONNECT, ANSWER, WHOLE = 0.5, 1.0, 1.25
"""Timeouts in seconds. `WHOLE` includes the wait for a thread."""
_NOT_ONE_SERVER = (
    "The setting 'redis_url' %s, which is not supported; give the redis:// or valkey:// address "
    "of one primary server."
)


class RedisLimiter:
    def __init__(self, url: str, keyring: Keyring) -> None:
        self._keyring = keyring
        self._threads = Pool("redis", THREADS, BACKLOG)
        scheme, separator, rest = url.partition("://")
        if "sentinel" in scheme.lower() or "cluster" in scheme.lower():
            raise Misconfigured(_NOT_ONE_SERVER % "names Redis Sentinel or Redis Cluster")
        try:
            self._storage = RedisStorage(
                # Valkey speaks Redis's protocol, so the same client serves.
                scheme.lower().replace("valkey", "redis") + separator + rest,
                key_prefix="oncegate:limit",
                socket_connect_timeout=CONNECT,
                socket_timeout=ANSWER,
                retry=Retry(NoBackoff(), 0),  # type: ignore[arg-type]
            )
        except ValueError:  # its text may quote a piece of the password
            raise Misconfigured(
                "The setting 'redis_url' must read redis://:password@host:port/0, with any "
                "@, /, ? or # in the password percent-encoded."
            ) from None

    def hit(self, quota: Quota) -> None:
        storage, key = self._storage, self._key(quota)
        with _failing_closed():
            if storage.incr(key, quota.seconds) > quota.limit:
                # The library's own expiry is rounded, and would invite a retry too early.
                left = storage.storage.pttl(storage.prefixed_key(key))
                raise RateLimited(left / 1000)

    async def hit_async(self, quota: Quota) -> None:
        with _failing_closed():
            async with asyncio.timeout(WHOLE):
                await self._threads.run(self.hit, quota)

    def clear(self, quota: Quota) -> None:
        with _failing_closed():
            self._storage.clear(self._key(quota))

    def check(self) -> None:
        """Refuse wrong credentials, Cluster and Sentinel. An unreachable server is tolerated."""
        try:
            server = self._storage.storage.info()
        except AuthenticationError:
            raise Misconfigured("Redis refused the user or password in 'redis_url'.") from None
        except (RedisError, OSError):
            return
        mode = server.get("redis_mode") or server.get("server_mode")  # the latter is Valkey's
        if mode in ("cluster", "sentinel"):
            raise Misconfigured(_NOT_ONE_SERVER % f"names a node of Redis {mode.title()}")

    def _key(self, quota: Quota) -> str:
        """Hash the quota's key, which may hold a user name or a password typed in its place."""
        digest = self._keyring.digest(self._keyring.newest(), Secret(f"quota {quota.key}"))
        return digest[:16].hex()


@contextmanager
def _failing_closed() -> Iterator[None]:
    try:
        yield
    except (RedisError, OSError) as error:
        raise Unavailable(f"The rate limiter's Redis failed: {type(error).__name__}.") from None
