from datetime import timedelta

import pytest

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.errors import Conflict, Invalid, JobAccessDenied, JobNotFound, Unauthenticated
from oncegate.domain.jobs.placement import Placement, RunnerKind
from oncegate.domain.jobs.targets import Command, Function
from oncegate.domain.paging import EVERYTHING
from oncegate.usecases.jobs import definitions, jobs
from oncegate.usecases.jobs.definitions import Change
from tests.support.refusals import refused
from tests.support.stage import definition

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)
FACTS = {"source": "jobs.toml", "group": "default", "schedule": None}


def names(stage, caller=None):
    page = stage.read(jobs.page, caller or stage.local_caller, EVERYTHING)
    return [standing.job.name for standing in page.records]


def test_apply_says_what_changes_and_audits_only_that(stage):
    stage.apply(definition("a"), definition("b"), definition("c"))
    assert stage.last_event() == ("job.create", "olive", "c", None, FACTS)
    wanted = definition("a"), definition("b", group="ops", schedule="@daily"), definition("d")
    before = stage.events()
    planned = stage.read(
        definitions.plan, stage.local_caller, stage.runtime.calendar, "jobs.toml", wanted, True
    )
    assert stage.events() == before
    assert stage.apply(*wanted, prune=True) == planned
    assert planned == [
        Change("a", "unchanged"),
        Change("b", "updated", ("group", "schedule")),
        Change("d", "created"),
        Change("c", "pruned"),
    ]
    after = FACTS | {"group": "ops", "schedule": "@daily", "changed": ["group", "schedule"]}
    assert [(e.action, e.target, e.job_id, e.before, e.after) for e in stage.events()[3:]] == [
        ("job.update", "b", stage.stored_job("b").id, FACTS, after),
        ("job.create", "d", stage.stored_job("d").id, None, FACTS),
        ("job.prune", "c", stage.stored_job("c").id, FACTS, None),
    ]
    assert names(stage) == ["a", "b", "d"]


def test_a_source_can_neither_take_nor_prune_anothers_job(stage):
    stage.apply(definition("a"), source="ops.toml")
    stage.abroad.job("b")
    with refused(Conflict, "The job 'a' is defined by ops.toml; prune it there first."):
        stage.apply(definition("new"), definition("a"))
    assert stage.apply(prune=True) == []
    assert (names(stage), names(stage.abroad)) == (["a"], ["b"])


def test_a_pruned_job_keeps_its_id_and_history_for_whichever_source_brings_it_back(stage, clock):
    job, execution = stage.job(schedule="@hourly"), stage.run()
    stage.apply(prune=True)
    assert stage.stored_job().next_fire_at is None
    with refused(JobNotFound, "There is no job 'report'."):
        stage.read(jobs.show, stage.local_caller, "report")
    changes = stage.apply(definition(schedule="@hourly"), source="ops.toml")
    assert changes == [Change("report", "created")]
    assert stage.last_event()[0] == "job.create"
    standing, _ = stage.read(jobs.show, stage.local_caller, job.id)
    assert (standing.job.source, standing.job.next_fire_at) == ("ops.toml", clock.now + HOUR)
    assert standing.latest[0].id == execution.id


def test_apply_never_enables(stage):
    stage.job()
    stage.switch(False)
    job = stage.job(schedule="@hourly")
    assert (job.enabled, job.next_fire_at) == (False, None)


def test_only_a_change_of_timing_moves_the_next_slot(stage, clock):
    slot = stage.job(schedule="0 9 * * *").next_fire_at
    assert slot == clock.now + HOUR
    clock.advance("2h")
    assert stage.job(schedule="0 9 * * *", retries=1).next_fire_at == slot
    assert (
        stage.job(schedule="0 9 * * *", timezone="Asia/Shanghai").next_fire_at == slot + 16 * HOUR
    )
    assert stage.job().next_fire_at is None


def test_a_time_in_the_past_is_refused_unless_it_has_had_its_run(stage, clock):
    soon = clock.now + HOUR
    assert stage.job(at=soon).next_fire_at == soon
    clock.advance("2h")
    assert stage.apply(definition(at=soon)) == [Change("report", "unchanged")]
    for name, key, value in [("report", "at", clock.now), ("b", "schedule", "0 0 0 1 1 ? 2020")]:
        with refused(Invalid, f"jobs.toml: job {name!r}, key {key!r}: it lies wholly in the past."):
            stage.apply(definition("new"), definition(name, **{key: value}))
    assert names(stage) == ["report"]


def test_an_execution_runs_the_definition_that_it_was_accepted_with(stage):
    first, second = definition(), definition(target=Command(("false",), "/"))
    for each in (first, second):
        stage.apply(each)
        stage.run()
    assert [claimed.definition for claimed in stage.check_in(free=2).claimed] == [first, second]
    assert stage.read(jobs.show, stage.local_caller, "report")[1] == second


def test_a_function_is_in_a_lane_of_its_tenant(stage):
    assert stage.abroad.job(target=Function("f")).placement == Placement(
        RunnerKind.FUNCTION, "report"
    )


def test_disabling_stops_the_schedule_and_enabling_does_not_catch_up(stage, clock):
    job, admin = stage.job(schedule="@hourly"), stage.admin()
    off, on = {"enabled": False}, {"enabled": True}
    assert stage.switch(False, by=admin).job.next_fire_at is None
    assert stage.last_event() == ("job.disable", "admin:ada", "report", on, off)
    clock.advance("3h")
    assert stage.switch(True, job.id).job == stage.stored_job()
    assert stage.stored_job().next_fire_at == clock.now + HOUR
    assert stage.last_event() == ("job.enable", "olive", "report", off, on)
    events = stage.events()
    assert stage.switch(True).job.enabled
    assert stage.events() == events
    with refused(Unauthenticated):
        stage.switch(False, by=stage.former_admin())


def test_a_job_comes_with_its_latest_executions(stage):
    stage.job()
    ids, service = [stage.run().id for _ in range(3)], stage.service()
    for standing, count in [
        (stage.read(jobs.show, stage.local_caller, "report")[0], 1),
        (stage.read(jobs.show, stage.local_caller, "report", 2)[0], 2),
        (stage.read(jobs.show_granted, service, "report"), 1),
        (stage.read(jobs.page, service, EVERYTHING).records[0], 1),
        (stage.switch(False), 1),
    ]:
        assert [execution.id for execution in standing.latest] == ids[::-1][:count]


def test_a_service_sees_only_its_grant_and_gets_no_hints(stage):
    stage.apply(definition("a"), definition("b", group="ops"), definition("c"))
    stage.apply(definition("gone", group="ops"), source="old.toml")
    stage.apply(source="old.toml", prune=True)
    foreign = stage.abroad.job("far", group="ops")
    caller = stage.service(jobs=["a"], groups=["ops"])
    assert names(stage, caller) == ["a", "b"]
    assert stage.read(jobs.show_granted, caller, str(stage.stored_job("b").id)).job.name == "b"
    with refused(JobAccessDenied):
        stage.read(jobs.show_granted, caller, "c")
    for missing in ("cc", "gone", "far", foreign.id, 2**63, "\0"):
        with refused(JobNotFound):
            stage.read(jobs.show_granted, caller, missing)


@pytest.mark.parametrize("name", ["reprot", "Report"])
def test_staff_are_told_the_nearest_name(stage, name):
    stage.job()
    with refused(JobNotFound, f"There is no job {name!r}; did you mean 'report'?"):
        stage.switch(False, name)


def test_staff_can_search_and_a_form_is_offered_the_first_few(stage):
    stage.apply(
        definition("a-report"), definition("b", group="reports"), definition("c", group="hr")
    )
    execution = stage.run("b")
    found = stage.read(jobs.page, stage.local_caller, EVERYTHING, filters.Jobs("report")).records
    assert [(each.job.name, [e.id for e in each.latest]) for each in found] == [
        ("a-report", []),
        ("b", [execution.id]),
    ]
    for asked, offered, total in [((1,), ["a-report"], 2), ((9, Grant.of([], ["hr"])), ["c"], 1)]:
        page = stage.read(jobs.first, stage.local_caller, *asked)
        assert ([job.name for job in page.records], page.total) == (offered, total)
    assert stage.read(jobs.first_groups, stage.local_caller, 2) == ["default", "hr"]


def test_the_names_are_of_the_tenants_jobs_that_are_not_pruned(stage):
    stage.apply(definition("b"), definition("gone"), definition("a"))
    stage.apply(definition("b"), definition("a"), prune=True)
    stage.abroad.job("far")
    assert stage.read(jobs.names, stage.local_caller) == ["a", "b"]


def test_pruning_and_taking_over_a_pruned_job_go_together(stage):
    job = stage.job()
    stage.apply(prune=True)
    assert stage.apply(definition(), source="ops.toml", prune=True) == [Change("report", "created")]
    assert stage.stored_job().id == job.id


def test_only_the_neighbours_of_a_wrong_name_are_compared_with_it(stage, monkeypatch):
    monkeypatch.setattr(jobs, "NEIGHBOURS", 1)
    stage.apply(definition("report"), definition("rest"))
    with refused(JobNotFound, "There is no job 'rxport'."):
        stage.switch(False, "rxport")


@pytest.mark.parametrize("others", [0, 1000])
def test_a_search_finds_the_last_of_few_or_many_groups_in_any_case(stage, others):
    fill = (definition(f"j{n}", group=f"g{n}") for n in range(others))
    stage.apply(*fill, definition("a"), definition("pay", group="zahlungs-Überweisung"))
    for text, expected in ("üBERW", ["pay"]), ("ZAHL", ["pay"]), ("zahlx", []):
        found = stage.read(jobs.page, stage.local_caller, EVERYTHING, filters.Jobs(text)).records
        assert [each.job.name for each in found] == expected
