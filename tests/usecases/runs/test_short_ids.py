"""The eight characters that the console shows stand for an execution."""

import pytest

from oncegate import Gate, Invalid
from oncegate.domain.errors import ExecutionNotFound
from oncegate.domain.values import replace
from oncegate.usecases.runs import executions
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

UNKNOWN = "No recent execution has this short id."


@pytest.fixture
def first(gate, apply):
    apply('[jobs.report]\ncommand = "true"\noverlap = "allow"')
    return gate.trigger("report")


def test_it_is_found_only_in_its_tenant(gate, first, home, database):
    gate.trigger("report")
    assert gate.executions.show(first.id[-8:].upper()).id == first.id
    with Gate.open(home, "other", database=database) as other, pytest.raises(ExecutionNotFound):
        other.executions.show(first.id[-8:])


def test_it_is_refused_if_two_have_it(gate, first, runtime):
    twin = "f" + first.id[1:]
    runtime.store.write(lambda tx: tx.executions.add(replace(tx.executions.get(first.id), id=twin)))
    with refused(Invalid, "Several executions have this short id; use a whole id."):
        gate.executions.show(first.id[-8:])


def test_the_search_is_bounded(gate, first, monkeypatch):
    monkeypatch.setattr("oncegate.usecases.runs.executions.SHORT_ID_REACH", 2)
    second, _ = gate.trigger("report"), gate.trigger("report")
    assert gate.executions.show(second.id[-8:]).id == second.id
    with refused(ExecutionNotFound, UNKNOWN):
        gate.executions.show(first.id[-8:])


def test_one_that_is_purged_during_the_search_is_not_found(driver, first):
    def purge(tx, execution_id):
        tx.executions.remove([execution_id])

    look = executions.detail, driver.local_caller, first.id[-8:]
    with refused(ExecutionNotFound, UNKNOWN):
        driver.write_overtaken("executions.summary", purge, *look)
