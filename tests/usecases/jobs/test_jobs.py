from datetime import timedelta

import pytest
from msgspec.structs import asdict

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.errors import Conflict, Invalid, JobAccessDenied, JobNotFound, Unauthenticated
from oncegate.domain.jobs.changes import Change
from oncegate.domain.jobs.differences import Difference
from oncegate.domain.jobs.placement import Placement, RunnerKind
from oncegate.domain.jobs.targets import Command, Function
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.values import replace
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.jobs import definitions, jobs
from tests.support.driver import definition
from tests.support.people import change, person
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

HOUR = timedelta(hours=1)
FACTS = {"source": "jobs.toml", "group": "default", "schedule": None}


def names(driver, caller=None):
    page = driver.read(jobs.page, caller or driver.local_caller, EVERYTHING)
    return [standing.job.name for standing in page.records]


def test_apply_says_what_changes_and_audits_only_that(driver):
    driver.apply(definition("a"), definition("b"), definition("c"))
    assert driver.last_event() == ("job.create", "olive", "c", None, FACTS)
    wanted = definition("a"), definition("b", group="ops", schedule="@daily"), definition("d")
    before = driver.events()
    planned = driver.read(
        definitions.plan, driver.local_caller, driver.runtime.calendar, "jobs.toml", wanted, True
    )
    assert driver.events() == before
    assert driver.apply(*wanted, prune=True) == planned
    edits = Difference("group", "default", "ops"), Difference("schedule", None, "@daily")
    assert planned == [
        Change("a", "unchanged", job_id=1),
        Change("b", "updated", ("group", "schedule"), differences=edits, job_id=2),
        Change("d", "created"),
        Change("c", "pruned", job_id=3),
    ]
    after = FACTS | {"group": "ops", "schedule": "@daily", "changed": ["group", "schedule"]}
    after["differences"] = list(map(asdict, edits))
    assert [(e.action, e.target, e.job_id, e.before, e.after) for e in driver.events()[3:]] == [
        ("job.update", "b", driver.stored_job("b").id, FACTS, after),
        ("job.create", "d", driver.stored_job("d").id, None, FACTS),
        ("job.prune", "c", driver.stored_job("c").id, FACTS, None),
    ]
    assert names(driver) == ["a", "b", "d"]


def test_a_source_can_neither_take_nor_prune_anothers_job(driver):
    driver.apply(definition("a"), source="ops.toml")
    driver.abroad.job("b")
    advice = 'prune it there first, or take it over with renamed_from = "a".'
    with refused(Conflict, f"The job 'a' is defined by ops.toml; {advice}"):
        driver.apply(definition("new"), definition("a"))
    assert driver.apply(prune=True) == []
    assert (names(driver), names(driver.abroad)) == (["a"], ["b"])


def test_a_pruned_job_keeps_its_id_and_history_for_a_source_that_asks_for_them(driver, clock):
    job, execution = driver.job(schedule="@hourly"), driver.run()
    driver.apply(prune=True)
    assert driver.stored_job().next_fire_at is None
    with refused(JobNotFound, "There is no job 'report'."):
        driver.read(jobs.show, driver.local_caller, "report")
    heir = replace(definition(schedule="@hourly"), renamed_from="report")
    changes = driver.apply(heir, source="ops.toml")
    assert changes == [Change("report", "created", job_id=job.id, renamed_from="report")]
    assert driver.last_event()[0] == "job.create"
    standing, _ = driver.read(jobs.show, driver.local_caller, job.id)
    assert (standing.job.source, standing.job.next_fire_at) == ("ops.toml", clock.now + HOUR)
    assert standing.latest[0].id == execution.id


def test_apply_never_enables(driver):
    driver.job()
    driver.switch(False)
    job = driver.job(schedule="@hourly")
    assert (job.enabled, job.next_fire_at) == (False, None)


def test_only_a_change_of_timing_moves_the_next_slot(driver, clock):
    slot = driver.job(schedule="0 9 * * *").next_fire_at
    assert slot == clock.now + HOUR
    clock.advance("2h")
    assert driver.job(schedule="0 9 * * *", retries=1).next_fire_at == slot
    assert (
        driver.job(schedule="0 9 * * *", timezone="Asia/Shanghai").next_fire_at == slot + 16 * HOUR
    )
    assert driver.job().next_fire_at is None


def test_a_time_in_the_past_is_refused_unless_it_has_had_its_run(driver, clock):
    soon = clock.now + HOUR
    assert driver.job(at=soon).next_fire_at == soon
    clock.advance("2h")
    assert driver.apply(definition(at=soon)) == [Change("report", "unchanged", job_id=1)]
    for name, key, value in [("report", "at", clock.now), ("b", "schedule", "0 0 0 1 1 ? 2020")]:
        with refused(Invalid, f"Job {name!r}, key {key!r}: it has no future run time."):
            driver.apply(definition("new"), definition(name, **{key: value}))
    assert names(driver) == ["report"]


def test_an_execution_runs_the_definition_that_it_was_accepted_with(driver):
    first, second = definition(), definition(target=Command(("false",), "/"))
    for each in (first, second):
        driver.apply(each)
        driver.run()
    assert [claimed.definition for claimed in driver.check_in(free=2).claimed] == [first, second]
    assert driver.read(jobs.show, driver.local_caller, "report")[1] == second


def test_a_function_is_in_a_lane_of_its_tenant(driver):
    assert driver.abroad.job(target=Function("f")).placement == Placement(
        RunnerKind.FUNCTION, "report"
    )


def test_disabling_stops_the_schedule_and_enabling_does_not_catch_up(driver, clock):
    job, admin = driver.job(schedule="@hourly"), driver.admin()
    off, on = {"enabled": False}, {"enabled": True}
    assert driver.switch(False, by=admin).job.next_fire_at is None
    assert driver.last_event() == ("job.disable", "admin:ada", "report", on, off)
    clock.advance("3h")
    assert driver.switch(True, job.id).job == driver.stored_job()
    assert driver.stored_job().next_fire_at == clock.now + HOUR
    assert driver.last_event() == ("job.enable", "olive", "report", off, on)
    events = driver.events()
    assert driver.switch(True).job.enabled
    assert driver.events() == events
    with refused(Unauthenticated):
        driver.switch(False, by=driver.former_admin())


def test_a_job_comes_with_its_latest_executions(driver):
    driver.job()
    ids, service = [driver.run().id for _ in range(3)], driver.service()
    for standing, count in [
        (driver.read(jobs.show, driver.local_caller, "report")[0], 1),
        (driver.read(jobs.show, driver.local_caller, "report", 2)[0], 2),
        (driver.read(jobs.show_granted, service, "report"), 1),
        (driver.read(jobs.page, service, EVERYTHING).records[0], 1),
        (driver.switch(False), 1),
    ]:
        assert [execution.id for execution in standing.latest] == ids[::-1][:count]


def test_a_service_sees_only_its_grant_and_gets_no_hints(driver):
    driver.apply(definition("a"), definition("b", group="ops"), definition("c"))
    driver.apply(definition("gone", group="ops"), source="old.toml")
    driver.apply(source="old.toml", prune=True)
    foreign = driver.abroad.job("far", group="ops")
    caller = driver.service(jobs=["a"], groups=["ops"])
    assert names(driver, caller) == ["a", "b"]
    assert driver.read(jobs.show_granted, caller, str(driver.stored_job("b").id)).job.name == "b"
    with refused(JobAccessDenied):
        driver.read(jobs.show_granted, caller, "c")
    for missing in ("cc", "gone", "far", foreign.id, 2**63, "\0"):
        with refused(JobNotFound):
            driver.read(jobs.show_granted, caller, missing)


@pytest.mark.parametrize("name", ["reprot", "Report"])
def test_staff_are_told_the_nearest_name(driver, name):
    driver.job()
    with refused(JobNotFound, f"There is no job {name!r}; did you mean 'report'?"):
        driver.switch(False, name)


def test_staff_can_search_and_a_form_is_offered_the_first_few(driver):
    driver.apply(
        definition("a-report"), definition("b", group="reports"), definition("c", group="hr")
    )
    execution = driver.run("b")
    found = driver.read(jobs.page, driver.local_caller, EVERYTHING, filters.Jobs("report")).records
    assert [(each.job.name, [e.id for e in each.latest]) for each in found] == [
        ("a-report", []),
        ("b", [execution.id]),
    ]
    for asked, offered, total in [((1,), ["a-report"], 2), ((9, Grant.of([], ["hr"])), ["c"], 1)]:
        page = driver.read(jobs.first, driver.local_caller, *asked)
        assert ([job.name for job in page.records], page.total) == (offered, total)
    assert driver.read(jobs.first_groups, driver.local_caller, 2) == ["default", "hr"]


def test_the_names_are_of_the_tenants_jobs_that_are_not_pruned(driver):
    driver.apply(definition("b"), definition("gone"), definition("a"))
    driver.apply(definition("b"), definition("a"), prune=True)
    driver.abroad.job("far")
    assert driver.read(jobs.names, driver.local_caller) == ["a", "b"]


def test_pruning_and_taking_over_a_pruned_job_go_together(driver):
    job = driver.job()
    driver.apply(prune=True)
    heir = replace(definition(), renamed_from="report")
    assert [each.action for each in driver.apply(heir, source="ops.toml", prune=True)] == [
        "created"
    ]
    assert driver.stored_job().id == job.id


def test_only_the_neighbours_of_a_wrong_name_are_compared_with_it(driver, monkeypatch):
    monkeypatch.setattr(granted_jobs, "NEIGHBOURS", 1)
    driver.apply(definition("report"), definition("rest"))
    with refused(JobNotFound, "There is no job 'rxport'."):
        driver.switch(False, "rxport")


@pytest.mark.parametrize("others", [0, 1000])
def test_a_search_finds_the_last_of_few_or_many_groups_in_any_case(driver, others):
    fill = (definition(f"j{n}", group=f"g{n}") for n in range(others))
    driver.apply(*fill, definition("a"), definition("pay", group="zahlungs-Überweisung"))
    for text, expected in ("üBERW", ["pay"]), ("ZAHL", ["pay"]), ("zahlx", []):
        found = driver.read(jobs.page, driver.local_caller, EVERYTHING, filters.Jobs(text)).records
        assert [each.job.name for each in found] == expected


def test_a_review_of_groups_knows_only_those_within_the_present_grant(driver):
    driver.apply(definition("a", group="billing"), definition("b", group="secret"))
    driver.abroad.job(group="foreign")
    sam = person(driver, "sam")
    change(driver, "sam", groups=["billing", "foreign"])
    assert driver.read(jobs.review_groups, sam, ["billing", "biling", "foreign", "secret"]) == [
        "No job is in the group 'biling' yet; did you mean 'billing'?",
        "No job is in the group 'foreign' yet.",
        "No job is in the group 'secret' yet.",
    ]
