"""The real `oncegate` program: a command, a server or a worker on a home.

Settings go in `env`, as in `env={"ONCEGATE_LEASE": "2s"}`. None is inherited.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import eventually, free_port

PROGRAM = (sys.executable, "-m", "oncegate")


def environment(env=None):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("ONCEGATE_")}
    return inherited | dict(env or {})


def run(home, *arguments, env=None, input="", cwd=None, check=True, program=PROGRAM):
    """Run a command to its end, and return the `CompletedProcess`."""
    done = subprocess.run(
        [*program, "--home", str(home), *map(str, arguments)],
        env=environment(env),
        input=input,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


class Process:
    """A command in the background. Leaving its `with` block kills it, if it still runs."""

    def __init__(self, home, *arguments, env=None, cwd=None, program=PROGRAM):
        with tempfile.NamedTemporaryFile(dir=Path(home).parent, suffix=".log", delete=False) as log:
            self.log_file = Path(log.name)
            self.popen = subprocess.Popen(
                [*program, "--home", str(home), *map(str, arguments)],
                env=environment(env),
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.pid = self.popen.pid

    @property
    def log(self):
        """All that it has printed."""
        return self.log_file.read_text()

    def events(self, name):
        """Its JSON log lines of one event."""
        lines = self.log.split("\n")[:-1]
        found = (json.loads(line) for line in lines if line.startswith('{"timestamp"'))
        return [event for event in found if event["event"] == name]

    def wait_until(self, check):
        def holds():
            assert self.popen.poll() is None, self.log
            return check()

        try:
            eventually(holds, 90)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.popen.terminate()
        return self.popen.wait(90)

    def kill(self):
        """SIGKILL."""
        self.popen.kill()
        self.popen.wait(90)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def command_workers(folder):
    """The living command workers of the homes in *folder*, known by the spool files they hold."""
    found = []
    for pattern in "spool/*.running", "*/spool/*.running", "*/*/spool/*.running":
        for path in Path(folder).glob(pattern):
            with suppress(psutil.Error):
                process = psutil.Process(int(path.name.partition("-")[0]))
                holds = str(path.resolve()) in (each.path for each in process.open_files())
                if holds and "entrypoints.command_worker" in " ".join(process.cmdline()):
                    found.append(process)
    return found


def end_command_workers(folder):
    """Their guardians then kill their commands."""
    for process in command_workers(folder):
        with suppress(psutil.Error):
            process.kill()


def serve(home, *flags, port=None, **options):
    """A server that is ready, with its `.port` and `.url`."""
    port = port or free_port()
    server = Process(home, "serve", "--port", port, *flags, **options)
    server.port = port
    server.url = f"{'https' if '--tls-cert' in flags else 'http'}://127.0.0.1:{port}"
    return server.wait_until(lambda: server.events("serving"))


def worker(home, *flags, **options):
    """A worker that has started."""
    process = Process(home, "worker", *flags, **options)
    return process.wait_until(lambda: process.events("working"))
