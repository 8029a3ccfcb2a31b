"""The one place that chooses adapters. What not every command needs is loaded on first use."""

import getpass
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

from oncegate.adapters.blobs import FolderBlobs
from oncegate.adapters.calendar import CronCalendar
from oncegate.adapters.keyring import PepperKeyring
from oncegate.adapters.limiter.memory import MemoryLimiter
from oncegate.adapters.sql import migrations
from oncegate.adapters.sql.database import Database
from oncegate.domain.errors import Misconfigured
from oncegate.domain.principals import Operator
from oncegate.domain.secret import Secret
from oncegate.domain.text import label
from oncegate.entrypoints import home, settings
from oncegate.entrypoints.logs import Log
from oncegate.entrypoints.paths import absolute
from oncegate.entrypoints.pool import Pool
from oncegate.entrypoints.tally import Tally
from oncegate.ports.blobs import Blobs
from oncegate.ports.calendar import Calendar
from oncegate.ports.courier import Courier
from oncegate.ports.dispatcher import Dispatcher
from oncegate.ports.keyring import Keyring
from oncegate.ports.limiter import Limiter
from oncegate.ports.passwords import Passwords
from oncegate.ports.runner import Runner
from oncegate.ports.store import Clock
from oncegate.usecases import keys

POSTGRES = "postgres://", "postgresql://", "postgresql+psycopg://"


@dataclass(frozen=True)
class Setup:
    """Where a gate lives, and what it takes from its surroundings."""

    home: Path
    tenant: str = "default"
    arguments: Mapping[str, object] = field(default_factory=dict, repr=False)
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    clock: Clock | None = None
    """None for the database's own."""
    bcrypt_cost: int = 12


class Core:
    """The ports of one gate. Making one touches nothing: `create` or `open` comes next."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.home = absolute(setup.home)
        self.settings = settings.load(self.home, setup.arguments, setup.environ)
        self.policy = self.settings.policy
        self.operator = Operator(label(setup.tenant, "A tenant"), _system_user())
        self.log = Log()
        self.stopping = False
        """Set when the server shuts down, so that held requests answer now."""
        self.tally = Tally()
        self.calendar: Calendar = CronCalendar()
        self.keyring: Keyring = PepperKeyring(partial(home.peppers, self.home, self.settings))
        self.store = self.database_at(self.settings.database.value)
        self.blobs: Blobs = FolderBlobs(self.settings.evidence_dir)
        self.limiter = self._limiter(capacity=1_000_000)
        self.throttle = self._limiter(capacity=100_000)
        """Apart from the limiter, so that a flood of logins cannot push its windows out."""
        self.hashing = Pool("bcrypt", threads=max(1, min(4, (os.cpu_count() or 1) // 2)), room=32)
        """Where logins run. They get half of the processors at most."""

    def create(self) -> "Core":
        """Make whatever is missing. Any number of processes may, at once."""
        try:
            if home.is_needed(self.home, self.settings):
                home.make(self.home)
            self.store.create()
            with self.store.exclusive() as connection:
                migrations.upgrade(connection)
            # A new pepper would not open an old database; it would only hide that one is missing.
            if self.settings.pepper is None and not self.store.read(lambda tx: tx.peppers.known()):
                home.make_first_pepper(self.home)
        except OSError as error:
            raise Misconfigured(f"Cannot make {error.filename}: {error.strerror}.") from None
        return self.open()

    def open(self) -> "Core":
        with self.store.snapshot() as connection:
            migrations.require_head(migrations.current(connection))
        keys.check(self.store, self.keyring, self.operator)
        return self

    def close(self) -> None:
        self.hashing.close()
        self.store.close()

    def now(self) -> datetime:
        """For showing things. Rules take the time from their transaction."""
        return self.setup.clock() if self.setup.clock else datetime.now(UTC)

    def database_at(self, location: str) -> Database:
        if "://" not in location:
            from oncegate.adapters.sql.sqlite.store import SqliteStore

            return SqliteStore(Path(location), self.keyring, self.setup.clock)
        if not location.lower().startswith(POSTGRES):
            raise Misconfigured("A database must be a SQLite path or a postgresql:// URL.")
        with extra("postgres", "A PostgreSQL database"):
            from oncegate.adapters.sql.postgres.store import PostgresStore

        return PostgresStore(location, self.keyring, self.setup.clock)

    @cached_property
    def passwords(self) -> Passwords:
        from oncegate.adapters.passwords import BcryptPasswords

        return BcryptPasswords(self.setup.bcrypt_cost)

    @cached_property
    def courier(self) -> Courier:
        from oncegate.adapters.runners import HttpCourier

        return HttpCourier()

    def runner(self, functions: Mapping[str, Callable[..., object]]) -> Runner:
        from oncegate.adapters.runners import Runners

        return Runners(functions)

    def self_signed(self, hosts: list[str], lifetime: timedelta) -> tuple[str, Secret]:
        from oncegate.adapters.certificates import self_signed

        return self_signed(hosts, self.now(), lifetime)

    @property
    def broker_url(self) -> str:
        if (url := self.settings.broker_url or self.settings.redis_url) is None:
            raise Misconfigured("The Celery engine needs the setting 'redis_url' or 'broker_url'.")
        return url.value

    def dispatcher(self) -> Dispatcher:
        with extra("celery", "The Celery engine"):
            from oncegate.adapters.celery.dispatcher import CeleryDispatcher

        return CeleryDispatcher(self.broker_url)

    def warn_of_unshared_limits(self) -> None:
        if "://" in self.settings.database.value and self.settings.redis_url is None:
            advice = "Rate limits and login throttles count for each process; set 'redis_url'."
            self.log.warning("limits_not_shared", advice=advice)

    def _limiter(self, capacity: int) -> Limiter:
        if self.settings.redis_url is not None:
            with extra("redis", "The setting 'redis_url'"):
                from oncegate.adapters.limiter.redis import RedisLimiter

            return RedisLimiter(self.settings.redis_url.value, self.keyring)
        clock = self.setup.clock
        if clock is None:
            return MemoryLimiter(capacity)
        return MemoryLimiter(capacity, lambda: clock().timestamp())


@contextmanager
def extra(name: str, feature: str) -> Iterator[None]:
    """Around an import that works only with that extra installed."""
    try:
        yield
    except ImportError:
        raise Misconfigured(f"{feature} needs the extra 'oncegate[{name}]'; install it.") from None


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
