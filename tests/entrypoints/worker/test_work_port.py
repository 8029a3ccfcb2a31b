"""An executor needs only its source, and everything between the two can be sent as JSON."""

import subprocess
import sys
from datetime import date

import pytest

from oncegate.adapters.sql.codec import decode, encode
from oncegate.entrypoints.store_source import StoreSource
from oncegate.ports.work import CheckIn, Reply
from tests.support.working import ended

PROBE = """
import sys
import oncegate.entrypoints.executor, oncegate.entrypoints.bootstrap.runners as runners
runners.runner({}).close()
print(*sys.modules)
"""


@pytest.fixture
def clock():
    return None


def test_an_executor_and_its_runners_load_neither_the_database_nor_the_server():
    loaded = set(subprocess.check_output([sys.executable, "-c", PROBE], text=True).split())
    assert "oncegate.adapters.runners.command" in loaded
    assert not loaded & {"sqlalchemy", "starlette", "oncegate.entrypoints.runtime"}


class OverJson(StoreSource):
    """It delivers each report twice, as a worker does that has lost an answer."""

    def check_in(self, request):
        request = decode(CheckIn, encode(request))
        super().check_in(CheckIn(request.reports))
        return decode(Reply, encode(super().check_in(request)))


def test_jobs_run_through_a_source_that_serializes_and_repeats(gate, runtime, apply, caplog):
    caplog.set_level("INFO")
    apply("""
        [jobs.shell]
        command = 'echo "$ONCEGATE_ATTEMPT $WORD"; test $ONCEGATE_ATTEMPT = 2'
        env.WORD = "hello"
        retries = 1
    """)

    @gate.job
    def weekday(day: date):
        return {"weekday": day.isoweekday()}

    shell, python = gate.trigger("shell"), gate.trigger("weekday", params={"day": "2027-01-04"})
    executor = OverJson(runtime).executor()
    executor.start()
    try:
        shell, python = ended(gate, shell), ended(gate, python)
    finally:
        executor.stop(drain=5)
    assert (shell.status, shell.output) == ("SUCCESS", "1 hello\n2 hello\n")
    assert python.result == {"weekday": 1}
    runtime.log.flush()
    assert (caplog.text.count('"code":"SUCCESS"'), "lease_lost" in caplog.text) == (2, False)
