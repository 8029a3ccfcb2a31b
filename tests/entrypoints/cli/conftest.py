from datetime import UTC, datetime
from functools import partial

import pytest

from oncegate.entrypoints.runtime import Setup
from tests.support.commands import Commands


@pytest.fixture
def clock():
    """Commands tell the real time, so the gate beside them does too."""
    return partial(datetime.now, UTC)


@pytest.fixture
def cli(home, capsys, monkeypatch):
    monkeypatch.setattr("oncegate.entrypoints.runtime.Setup", partial(Setup, bcrypt_cost=4))
    return Commands(home, capsys, monkeypatch)


@pytest.fixture
def report(apply):
    apply("""
        [jobs.report]
        group = "finance"
        command = 'echo "day $ONCEGATE_PARAM_DAY"; exit $ONCEGATE_PARAM_CODE'
        env = { API_KEY = "stored-value" }
        params.day = { type = "string", default = "today" }
        params.code = { type = "integer", default = 0 }
        params.loud = { type = "boolean" }
    """)
