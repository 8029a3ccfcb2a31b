"""An idle worker claims in the commit of a trigger in its process, and never beyond its slots."""

import asyncio
import threading

import pytest

from oncegate.domain.errors import JobNotFound
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.idempotency import TriggerRequest
from oncegate.entrypoints.store_source import StoreSource
from oncegate.entrypoints.worker import spare_slot
from oncegate.usecases.runs import triggers
from tests.support.waiting import eventually
from tests.support.working import UNTIL_GO, ended

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def clock():
    return None


@pytest.fixture
def gate_settings():
    return {"concurrency": 1, "lease": "5m"}


@pytest.fixture
def executor(runtime, apply, monkeypatch):
    apply(f'[jobs.slow]\ncommand = "{UNTIL_GO}"\n[jobs.parked]\ndevice = true')
    monkeypatch.setattr(spare_slot, "REST", 0)
    source = StoreSource(runtime)
    executor = source.executor()
    runtime.write_start = spare_slot.SpareSlot(runtime, source, executor).write_async
    executor.start()
    yield executor
    executor.stop(drain=0)


@pytest.fixture
def lent(runtime, executor):
    """Start a write once the slot is on offer. The executor withdraws it for each of its looks."""

    async def lent(body, job):
        def borrowed():
            with monkeypatch.context() as patch:
                patch.setattr(runtime.store, "write_async", lambda *_: None)
                return runtime.write_start(body, runtime.local_caller, runtime.policy, request)

        monkeypatch, request = pytest.MonkeyPatch(), TriggerRequest.of(job, {}, None)
        return await eventually(borrowed)

    return lent


def start(runtime, job):
    request = TriggerRequest.of(job, {}, None)
    return runtime.start_async(triggers.trigger, runtime.local_caller, request)


def test_the_slot_comes_back_unused_and_then_serves_a_trigger_in_its_commit(gate, lent, tmp_path):
    with pytest.raises(JobNotFound):
        asyncio.run(lent(triggers.trigger, "missing"))
    asyncio.run(lent(triggers.trigger, "parked"))
    accepted = asyncio.run(lent(triggers.trigger, "slow")).execution
    assert (accepted.status, gate.executions.show(accepted.id).status) == ("ACCEPTED", "RUNNING")
    (tmp_path / "go").touch()
    assert ended(gate, accepted).status is Status.SUCCESS


def test_a_lent_slot_is_taken_and_its_run_begins_though_the_request_is_cancelled(
    gate, runtime, executor, lent, tmp_path
):
    entered, go_on = threading.Event(), threading.Event()

    def held_up(tx, *arguments):
        entered.set()
        go_on.wait(30)
        return triggers.trigger(tx, *arguments)

    async def main():
        request = asyncio.create_task(lent(held_up, "slow"))
        await asyncio.to_thread(entered.wait, 30)
        request.cancel()
        free = executor._free_slots({})
        others = asyncio.gather(*(start(runtime, "slow") for _ in range(2)))
        go_on.set()
        await others
        return free

    assert asyncio.run(main()) == 0
    eventually(lambda: len(gate.executions.list()) == 3 and executor._attempts)
    assert sorted(each.status for each in gate.executions.list()) == [*["ACCEPTED"] * 2, "RUNNING"]
    (tmp_path / "go").touch()
    assert {ended(gate, each).status for each in gate.executions.list()} == {Status.SUCCESS}
