"""Nothing starts during a pause, and afterwards everything that was accepted runs once."""

import threading
from datetime import timedelta

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.errors import Forbidden, Invalid, JobNotFound, KeyReused
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.rules import Misfire, Overlap
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.housekeeping.scheduler import Scheduler
from oncegate.usecases.access import authentication
from oncegate.usecases.people import users
from oncegate.usecases.queue import pausing
from oncegate.usecases.runs import approvals, pauses, reviews, triggers
from oncegate.usecases.workers import attempts, device_claims, relaying
from tests.support.backlogs import multiply, work_of
from tests.support.driver import HERE, WORKER, Broker, definition
from tests.support.flows import flow, states, step, work

pytestmark = pytest.mark.both_databases

WHY = "moving the database"
MINUTE = timedelta(minutes=1)


def settle(driver):
    while Scheduler(driver.runtime).step() == 0 or driver.read(reviews.next_tenant):
        pass


def waits(driver, *executions):
    return [(each := driver.stored(one)).waiting_for or each.status for one in executions]


def ids(executions):
    return [each.id for each in executions]


def rounds(driver):
    """The ids of what runs side by side, round after round."""
    found = []
    while claimed := driver.claim():
        found.append(ids(claimed))
        for each in claimed:
            driver.finish(each)
    return found


def pause_unreviewed(driver, **selection):
    """As if the process died right after the commit."""
    driver.write(pauses.pause, driver.local_caller, pauses.Selection(**selection), WHY)


@pytest.mark.parametrize("reviewed", [True, False])
def test_nothing_starts_by_any_cause_and_then_each_runs_once(driver, gate, clock, reviewed):
    driver.apply(
        definition("report", retries=1),
        definition("asked", approval=Approval(("ada",), 60 * MINUTE)),
        definition("tick", schedule="0 0 1 1 *"),
        definition("task"),
        flow("nightly", {"a": step(), "b": step(after="a")}),
    )
    retried, ended = driver.running(), driver.cancel(driver.run())
    nightly = driver.run("nightly")
    [first_step] = driver.claim()
    ready, delayed, asked = driver.run(), gate.trigger("report", delay="10s"), driver.run("asked")
    gate.pause(reason=WHY) if reviewed else pause_unreviewed(driver)

    driver.finish(retried, Status.FAILED)
    driver.finish(first_step)
    driver.write(approvals.decide, driver.local_caller, asked.id, Verdict.APPROVE, None)
    by_token = driver.trigger(driver.service()).execution
    rerun = gate.executions.rerun(ended.id)
    [slot] = gate.jobs.backfill("tick", since="365d")
    clock.advance("20s")
    assert driver.claim() == []
    held = retried, ready, delayed, asked, by_token, rerun
    assert set(waits(driver, *held)) == {"pause"}
    assert states(driver, nightly) == {"a": "SUCCESS", "b": "pause"}

    gate.resume()
    [together] = rounds(driver)
    assert len(together) == len({*together}) == 8
    assert {*ids(held), slot.execution_id} < {*together}
    assert waits(driver, nightly) == ["SUCCESS"]


def test_a_pause_covers_its_selection_by_the_job_as_it_is_now(driver, gate):
    driver.apply(*(definition(name, group=name[0]) for name in ("a1", "a2", "b1", "c1")))
    driver.abroad.job("a1", group="a")
    runs = [driver.run(name) for name in ("a1", "a2", "b1", "c1")]
    gate.pause(reason=WHY, groups="a", jobs="b1")
    assert waits(driver, *runs) == ["pause", "pause", "pause", "worker"]
    assert driver.abroad.run("a1").waiting_for == "worker"
    driver.apply(definition("a2", group="c"), definition("c1", group="a"))
    settle(driver)
    assert waits(driver, *runs) == ["pause", "worker", "pause", "pause"]
    assert gate.resume().ended == []
    assert [each.job for each in gate.resume(groups="a").remaining] == ["b1"]
    assert waits(driver, *runs) == ["worker", "worker", "pause", "worker"]
    assert driver.last_event()[::2] == ("pause.end", "a", None)


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"overlap": Overlap.QUEUE}, [[0], [1], [2], [3], [4], [5]]),
        ({"overlap": Overlap.SKIP}, [[0]]),
        ({"overlap": Overlap.LATEST}, [[5]]),
        ({"pool": "db"}, [[0, 1], [2, 3], [4, 5]]),
    ],
)
def test_afterwards_runs_keep_to_their_pool_and_overlap(driver, gate, monkeypatch, limit, expected):
    monkeypatch.setattr(reviews, "BATCH", 2)
    driver.write(lambda tx: tx.pools.add(Pool("default", "db", "pools.toml", 2)))
    driver.job(**limit)
    gate.pause(reason=WHY)
    runs = [driver.run() for _ in range(5)]
    driver.write(pauses.resume, driver.local_caller, pauses.Selection())
    runs.append(driver.run())  # It arrives before any review.
    early = [] if "pool" in limit else rounds(driver)
    settle(driver)
    assert early + rounds(driver) == [[runs[n].id for n in each] for each in expected]


def test_a_pause_with_an_end_needs_no_one_to_end_it(driver, gate, clock):
    driver.job()
    gate.pause(reason=WHY, duration="1m")
    run = driver.run()
    clock.advance("59s")
    settle(driver)
    assert driver.claim() == []
    clock.advance("1s")
    assert gate.pauses() == []
    settle(driver)
    assert rounds(driver) == [[run.id]]


def test_a_device_gets_nothing_and_then_needs_no_scheduler(driver, gate, clock):
    driver.job(target=OnDevice())
    device, secret = driver.device()
    caller, _ = driver.read(authentication.admit_device, secret, device.id, HERE)
    run = driver.run()
    driver.write(pauses.pause, driver.local_caller, pauses.Selection(), WHY, pauses.Later(MINUTE))
    assert driver.write(device_claims.claim, caller, driver.policy, b"first") is None
    assert not driver.read(device_claims.worth_claiming, caller, b"first")
    clock.advance("1m")
    assert driver.read(device_claims.worth_claiming, caller, b"first")
    assert driver.write(device_claims.claim, caller, driver.policy, b"first").id == run.id


def test_a_message_that_a_broker_already_has_starts_nothing(driver, gate):
    driver.job()
    run, broker = driver.run(), Broker()
    relaying.top_up(driver.runtime.store, broker, driver.policy, "worker")
    pause_unreviewed(driver)
    assert not driver.write(attempts.claim, WORKER, driver.policy, run.id).claimed
    assert driver.read(relaying.lanes, driver.policy) == []
    gate.resume()
    relaying.top_up(driver.runtime.store, broker, driver.policy, "worker")
    assert broker.queues["worker"] == [run.id, run.id]


def test_a_claim_that_saw_no_pause_commits_before_the_pause_does(driver, gate):
    driver.job()
    driver.run()
    claimed, paused, seen = threading.Event(), threading.Event(), []

    def claim_slowly(tx):
        attempts.claim_next(tx, WORKER, driver.policy)
        claimed.set()
        seen.append(paused.wait(0.3))

    (claiming := threading.Thread(target=driver.write, args=(claim_slowly,))).start()
    assert claimed.wait(30)
    [pause] = driver.write(pauses.pause, driver.local_caller, pauses.Selection(), WHY)
    paused.set()
    claiming.join()
    assert (seen, pause.running) == ([False], 1)


def test_a_trigger_that_races_a_resume_is_not_stranded(driver, gate):
    driver.job()
    gate.pause(reason=WHY)

    def resume(tx, _):
        pauses.resume(tx, driver.local_caller, pauses.Selection())
        reviews.advance_next(tx, "default")

    request = triggers.TriggerRequest.of("report", {}, None)
    arguments = triggers.trigger, driver.local_caller, driver.policy, request
    assert driver.write_overtaken("pools.lock", resume, *arguments).execution.ready


@pytest.mark.parametrize(("misfire", "runs"), [(Misfire.SKIP, 0), (Misfire.RUN_ONCE, 1)])
def test_slots_follow_misfire_and_are_not_missed(driver, gate, clock, misfire, runs):
    job = driver.job(schedule="* * * * *", misfire=misfire)
    gate.pause(reason=WHY)
    for count in range(3):
        clock.now = job.next_fire_at + count * MINUTE
        settle(driver)
    gate.resume()
    slots = driver.executions()
    assert waits(driver, *slots) == ["SKIPPED"] * (3 - runs) + ["worker"] * runs
    assert "missed" not in [each.kind for each in gate.status().concerns]


def test_a_workflows_pause_holds_its_steps_at_every_level(driver, gate):
    inner, outer = flow("inner", {"a": step()}), flow("outer", {"in": step("inner")})
    driver.apply(definition("task", overlap=Overlap.QUEUE), inner, outer)
    workflow, direct = driver.run("outer"), driver.run("task")
    gate.pause(reason=WHY, jobs="outer")
    settle(driver)
    assert rounds(driver) == [[direct.id]]
    gate.resume(jobs="outer")
    settle(driver)
    assert (work(driver), waits(driver, workflow)) == (["a"], ["SUCCESS"])


@pytest.mark.parametrize(("paused", "lasts"), [("nightly", 40), ("task", 40), ("other", 10)])
def test_paused_time_does_not_count_toward_a_timeout(driver, gate, clock, paused, lasts):
    nightly = flow("nightly", {"a": step()}, timeout=10 * MINUTE)
    driver.apply(definition("task"), definition("other"), nightly)
    workflow = driver.run("nightly")
    for minute in range(1, 60):
        clock.advance("1m")
        if minute in (4, 14):  # The second takes the place of the first.
            gate.pause(reason=WHY, jobs=paused, duration="20m")
        settle(driver)
        if driver.stored(workflow).status.final:
            break
    assert (minute, waits(driver, workflow)) == (lasts, ["TIMED_OUT"])


def test_pauses_that_overlap_count_once(driver, gate, clock):
    driver.job()
    run = driver.stored(driver.run())
    gate.pause(reason=WHY, duration="3m")
    clock.advance("1m")
    gate.pause(reason=WHY, jobs="report", duration="4m")
    clock.advance("1h")
    assert driver.read(pausing.paused_time, run, run.triggered_at + MINUTE / 2) == 4.5 * MINUTE


@pytest.mark.parametrize("overlap", [Overlap.ALLOW, Overlap.QUEUE, Overlap.SKIP])
def test_running_in_spite_of_it_covers_steps_and_retries(driver, gate, clock, overlap):
    task = definition("task", retries=1, overlap=overlap)
    driver.apply(task, flow("nightly", {"a": step(), "b": step(after="a")}, overlap=overlap))
    gate.pause(reason=WHY)
    passed = driver.run("nightly"), driver.run("task")
    forced = gate.trigger("nightly", despite_pause=True)
    assert driver.last_event()[4] == {"job": "nightly", "despitePause": True}
    assert work(driver, failing="a") == ["a"]
    clock.advance("2s")
    assert work(driver) == ["a", "b"]
    assert waits(driver, forced, *passed) == ["SUCCESS", "pause", "pause"]


def test_a_forced_run_takes_no_paused_one_along(driver, gate):
    driver.job()
    forced = [gate.trigger("report", despite_pause=True) for _ in range(2)]
    gate.trigger("report", key="order-0001")
    pause_unreviewed(driver)
    assert rounds(driver) == [ids(forced)]
    with pytest.raises(KeyReused):
        gate.trigger("report", key="order-0001", despite_pause=True)


def test_only_admins_pause_or_override_and_others_see_what_concerns_them(driver, gate):
    driver.apply(definition("report", group="own"), definition("other", group="theirs"))
    user = driver.write(
        users.create,
        driver.local_caller,
        "otto",
        Role.OPERATOR,
        (),
        "no hash",
        users.UserSpec(jobs=["report"]),
    )
    otto = driver.read(authentication.admit_admin, driver.session(user), HERE)
    gate.pause(reason=WHY, jobs=["report", "other"], groups=["own", "theirs"])
    seen = {each.job_name or each.pause.job_group for each in driver.read(pauses.visible, otto)}
    assert seen == {"report", "own"}
    forced = triggers.TriggerRequest.of("report", {}, None).overriding_pauses(True)
    for use_case, *arguments in [
        (pauses.pause, pauses.Selection(), WHY),
        (pauses.resume, pauses.Selection()),
        (triggers.trigger, driver.policy, forced),
    ]:
        with pytest.raises(Forbidden):
            driver.write(use_case, otto, *arguments)


@pytest.mark.parametrize(
    ("wrong", "refusal", "says"),
    [
        ({"reason": " "}, Invalid, "needs a reason"),
        ({"groups": ["default", "defualt"]}, Invalid, "No job is in the group 'defualt'"),
        ({"jobs": "reprot"}, JobNotFound, "did you mean 'report'"),
        ({"until": "2020-01-01T00:00"}, Invalid, "must end in the future"),
        ({"until": "2030-01-01T00:00", "duration": "1h"}, Invalid, "not both"),
    ],
)
def test_a_mistake_pauses_nothing(driver, gate, wrong, refusal, says):
    driver.job()
    with pytest.raises(refusal, match=says):
        gate.pause(**{"reason": WHY, **wrong})
    assert gate.pauses() == []


def test_paused_runs_cost_other_claims_nothing(driver, gate):
    driver.apply(definition("report"), definition("held"))
    gate.pause(reason=WHY, jobs="held")
    held, costs = driver.run("held"), []
    for count in 0, 2000:
        if count:
            multiply(driver, held, count)
        driver.run()
        result, cost = work_of(driver, attempts.claim_next, WORKER, driver.policy)
        driver.finish(result.claimed[0].execution)
        costs.append(int(cost))
    assert costs[1] <= costs[0] * 1.1 + 5


def test_a_fan_out_starts_no_further_item_and_then_finishes(driver, gate, apply):
    apply("""
        [jobs.bill]
        command = "true"
        overlap = "queue"
        [jobs.nightly]
        steps.each = { job = "bill", for_each = ["a", "b", "c", "d"], max_parallel = 2 }
    """)
    workflow = driver.run("nightly")
    [first] = driver.claim(free=1)
    for selection in "nightly", "bill":
        assert gate.pause(reason=WHY, jobs=selection).pauses[0].running == 1
    driver.finish(first)
    gate.resume(jobs="bill")
    settle(driver)
    assert driver.claim() == []
    gate.resume(jobs="nightly")
    settle(driver)
    assert ([len(each) for each in rounds(driver)], waits(driver, workflow)) == (
        [2, 1],
        ["SUCCESS"],
    )


def test_a_pause_follows_a_renamed_job(driver, gate, apply):
    apply('[jobs.report]\ncommand = "true"')
    gate.pause(reason=WHY, jobs="report")
    apply('[jobs.summary]\ncommand = "true"\nrenamed_from = "report"')
    assert (driver.run("summary").waiting_for, gate.pauses()[0].job) == ("pause", "summary")
