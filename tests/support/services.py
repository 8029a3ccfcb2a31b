"""A PostgreSQL, a PgBouncer and a Redis of the test's own, on free loopback ports."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import redis

from oncegate.adapters.sql import migrations
from oncegate.adapters.sql.postgres.store import PostgresStore
from oncegate.adapters.sql.schema import metadata
from tests.support.waiting import eventually, free_port

PASSWORD = "hunter2-of-the-service"


class Service:
    """As a context manager it runs; within that, it can be stopped, started and frozen."""

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="oncegate-service-"))
        self.process = None
        self.identity = {}

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        if self.process is None:
            with (self.folder / "log").open("ab") as log:
                self.process = subprocess.Popen(
                    self.command(), cwd=self.folder, stdout=log, stderr=log, **self.identity
                )
            eventually(self._is_up, 60)
        return self

    def stop(self):
        """With no warning to its clients, and no time to save anything."""
        if self.process is not None:
            self.process.send_signal(self.abrupt)
            self.process.wait(60)
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def frozen(self):
        """It keeps its sockets, and answers nothing."""
        leader = psutil.Process(self.process.pid)
        leader.suspend()
        children = leader.children()
        try:
            _signal(children, signal.SIGSTOP)
            yield
        finally:
            _signal([*children, leader], signal.SIGCONT)

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError, redis.ConnectionError):
            return self.ping()


class Postgres(Service):
    abrupt = signal.SIGQUIT  # the next start recovers as from a crash

    def __init__(self, standby_of=None):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = _find("initdb", *debian).resolve().parent
        super().__init__()
        self._numbers = itertools.count()
        self._template = self._reused = None
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # it refuses to run as root
            self.identity = {"user": 65534, "group": 65534, "extra_groups": []}
            os.chown(self.folder, 65534, 65534)
        program, options = "initdb", "-U gate --pwfile password -A md5 -E UTF8 --no-locale"
        if standby_of is not None:
            program, options = "pg_basebackup", f"-d {standby_of.url()} -R -c fast"
        subprocess.run(
            [self.programs / program, "-D", "data", "--no-sync", *options.split()],
            cwd=self.folder,
            check=True,
            capture_output=True,
            **self.identity,
        )

    def command(self):
        # Only processes die in tests, and what they wrote outlives them without fsync.
        options = f"-D data -h 127.0.0.1 -p {self.port} -F -c max_connections=200"
        return [self.programs / "postgres", *options.split(), "-k", ""]

    def ping(self):
        return self.sql("SELECT 1")

    def url(self, name="postgres"):
        return f"postgresql://gate:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def sql(self, text, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(text)
            return cursor.fetchall() if cursor.description else None

    def empty(self, options=""):
        """The URL of a new database with no tables."""
        name = f"gate{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def migrated(self):
        """The URL of a new database with the tables."""
        if self._template is None:
            self._template = self.empty()
            with PostgresStore(self._template, None).exclusive() as connection:
                migrations.upgrade(connection)
        return self.empty(f"TEMPLATE {self._template.rpartition('/')[2]}")

    def unanalysed(self):
        """`migrated`, and it never gets statistics, so its plans are the same in every run."""
        database = self.migrated()
        off = 'ALTER TABLE "{}" SET (autovacuum_enabled = off)'
        self.sql("; ".join(off.format(table.name) for table in metadata.sorted_tables), database)
        return database

    def wiped(self):
        """`migrated`, but far cheaper: the same database each time, with its rows deleted."""
        if self._reused is not None:
            steps = [f'DELETE FROM "{table.name}"' for table in reversed(metadata.sorted_tables)]
            steps.append("SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'")
            with suppress(psycopg.Error):  # a test has damaged it
                self.sql("; ".join(["SET lock_timeout = '1s'", *steps]), self._reused)
                return self._reused
        self._reused = self.migrated()
        return self._reused


class PgBouncer(Service):
    abrupt = signal.SIGKILL

    def __init__(self, postgres, mode):
        self.program = _find("pgbouncer", "/usr/sbin")
        super().__init__()
        self._postgres, self.identity = postgres, postgres.identity
        self.folder.chmod(0o755)
        (self.folder / "users").write_text(f'"gate" "{PASSWORD}"')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = md5\nauth_file = users\npool_mode = {mode}\n"
        )

    def command(self):
        return [self.program, "pgbouncer.ini"]

    def ping(self):
        return self._postgres.sql("SELECT 1", self.in_front_of(self._postgres.url()))

    def in_front_of(self, url):
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")


class Redis(Service):
    abrupt = signal.SIGKILL

    def __init__(self, *options):
        self.program, self.options = _find("redis-server"), options
        super().__init__()
        (self.folder / "redis.conf").touch()  # a Sentinel insists on one
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self.client = redis.from_url(self.url)

    def command(self):
        options = f"--bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD}"
        return [self.program, "redis.conf", *options.split(), "--save", "", *self.options]

    def ping(self):
        return self.client.ping()


def _find(program, *preferred):
    found = shutil.which(program, path=os.pathsep.join([*map(str, preferred), os.environ["PATH"]]))
    return Path(found) if found else pytest.skip(f"{program} is not installed")


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
