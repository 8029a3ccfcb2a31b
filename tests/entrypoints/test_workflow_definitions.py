"""Workflows as people write them, in files and in code, and what each door shows of them."""

from datetime import date

import pytest

from oncegate.domain.errors import Invalid
from tests.support.logins import device_headers
from tests.support.working import sql

TASK = """
[jobs.task]
command = "true"
params.n.type = "integer"
"""


def chain(levels, width=1):
    """Workflows w1 to wN, each of whose steps runs the one below."""
    return "".join(
        f"[jobs.w{level}]\n"
        + "".join(
            f'steps.s{n}.job = "{f"w{level - 1}" if level > 1 else "task"}"\n' for n in range(width)
        )
        for level in range(1, levels + 1)
    )


@pytest.mark.parametrize(
    ("lines", "refusal"),
    [
        ("steps = {}", "from 1 to 200"),
        ('steps.a.job = "nope"', "no job 'nope'"),
        ('steps.a.job = "flow"', "cycle: flow -> flow"),
        ('steps."a.b".job = "task"', "cannot name a step"),
        ('steps.a = { job = "task", after = "b" }', "no such step"),
        ('steps.a = { job = "task", after = "a" }', "cycle: a -> a"),
        ('steps.a = { job = "task", when = "failure" }', "needs 'after'"),
        ('steps.a = { job = "task", wen = "always" }', "did you mean 'when'"),
        ('steps.a = { job = "task", params.m = 1 }', "no parameter 'm'"),
        ('steps.a = { job = "task", params.n = "one" }', "must be of type integer"),
        ('steps.a = { job = "task", params.n.from = "n" }', "params.NAME"),
        ('steps.a = { job = "task", params.n.from = "params.n" }', "no such parameter"),
        ('steps.a = { job = "task", params.n.from = "steps.a.n" }', "does not come after"),
        ('params.n = {}\nsteps.a = { job = "task", params.n.from = "params.n" }', "of type string"),
        ('steps.a.job = "task"\nretries = 1', "does not take this key"),
        ('steps.a.job = "task"\nruns_on = "db"', "does not take this key"),
        ('steps.a.job = "task"\nuser = "root"', "only for a command"),
        ('steps.a.job = "task"\nschedule = "@reboot"', "@reboot"),
        ('steps.a.job = "task"\ncommand = "true"', "exactly one of"),
    ],
)
def test_what_can_be_seen_to_be_wrong_is_refused_at_apply(gate, apply, lines, refusal):
    with pytest.raises(Invalid, match=refusal):
        apply(f"{TASK}[jobs.flow]\n{lines}")
    assert gate.jobs.list() == []


def test_the_limits(apply):
    apply(TASK + chain(5))
    apply(TASK + chain(1, 200))
    for text, refusal in (
        (chain(6), "5 levels"),
        (chain(1, 201), "200 steps"),
        (chain(5, 200), "1000 steps"),
    ):
        with pytest.raises(Invalid, match=refusal):
            apply(TASK + text)


def test_an_edit_may_not_break_the_workflows_of_another_file(apply):
    apply(TASK)
    apply(chain(5), "flows.toml")
    with pytest.raises(Invalid, match="cycle: task -> w2 -> w1 -> task"):
        apply('[jobs.task]\nsteps.a.job = "w2"')
    with pytest.raises(Invalid, match="5 levels"):
        apply('[jobs.leaf]\ncommand = "true"\n[jobs.task]\nsteps.a.job = "leaf"')


def test_a_workflow_ignores_the_defaults_that_are_for_runs(gate, apply):
    defaults = '[pools]\ndb = 1\n[defaults]\npool = "db"\nretries = 2\nruns_on = "a"\nuser = "b"\n'
    apply(defaults + TASK + chain(1))
    shown = gate.jobs.show("w1")
    assert (shown.pool, shown.retries, shown.runs_on, shown.timeout) == (None, 0, [], None)
    assert {change.action for change in apply(defaults + TASK + chain(1))} == {"unchanged"}


def test_a_workflow_in_code_is_backfilled_for_30_days_on_one_slot(gate, tmp_path):
    ran = []

    @gate.job
    def part(name: str, day: date = date(2000, 1, 1)):
        ran.append(name)
        return {"day": day}

    def step(name, *after):
        day = {"day": {"from": f"steps.{after[0]}.day"}} if after else {"day": date(2027, 1, 31)}
        return {"job": "part", "after": after, "params": {"name": name, **day}}

    steps = {"a": step("a"), "b": step("b", "a"), "c": step("c", "a"), "d": step("d", "b", "c")}
    gate.workflow("diamond", steps, schedule="0 2 * * *")
    with gate.testing(tmp_path / "box", now="2027-03-01T12:00:00Z", concurrency=1) as box:
        gate.jobs.backfill("diamond", since="30d")
        box.run()
        flows = gate.executions.list(job="diamond")
        parts = gate.executions.list(job="part", limit=200)
        assert gate.executions.show(parts[0].id).result == {"day": "2027-01-31"}
    assert [each.status for each in flows] == ["SUCCESS"] * 30
    assert sorted(ran) == sorted("abcd" * 30)
    assert len({(each.scheduled_for, each.step) for each in parts}) == 120


def test_mistakes_in_code_are_named(gate):
    with pytest.raises(Invalid, match=r"Workflow 'flow', key 'steps\.a\.job': The key is required"):
        gate.workflow("flow", {"a": {}})
    gate.workflow("flow", {"a": {"job": "later"}})
    assert gate.trigger("flow").reason == "There is no job 'later'."


@pytest.mark.parametrize("shared", [True, False])
def test_a_service_sees_a_devices_result_only_with_share_output(gate, apply, http, shared):
    apply(f"[jobs.scan]\ndevice = true\nshare_output = {str(shared).lower()}")
    device, started = device_headers(gate.devices.issue("till", jobs="scan")), gate.trigger("scan")
    http.post("/api/v1/device/claims", headers=device | {"Idempotency-Key": "claim-0001"})
    for result, status in ([1], 400), ({"boxes": 12}, 200), ({"boxes": 13}, 200):
        body = {"attempt": 1, "status": "SUCCESS", "result": result}
        url = f"/api/v1/device/executions/{started.id}/result"
        assert http.post(url, headers=device, json=body).status_code == status
    token = gate.tokens.create("ci", scopes=["executions:read"], jobs="scan").token
    seen = http.get(
        f"/openapi/v1/executions/{started.id}", headers={"Authorization": f"Bearer {token}"}
    )
    assert seen.json()["data"].get("result") == ({"boxes": 12} if shared else None)
    assert gate.executions.show(started.id).result == {"boxes": 12}


def test_access_who_names_those_who_can_start_a_job_through_a_workflow(gate, apply):
    apply(TASK + chain(2))
    gate.tokens.create("ci", scopes=["jobs:trigger"], jobs="w2")
    assert [(each.name, each.through) for each in gate.access.who("task")] == [
        ("w1", "a step"),
        ("w2", "a step"),
        ("ci", "workflow w2: job w2"),
    ]


def test_db_check_covers_the_definitions_that_a_workflow_has_pinned(gate, apply, database):
    flow = '[jobs.flow]\napproval.by = "ada"\nsteps.a.job = "task"'
    apply(TASK + flow)
    gate.trigger("flow")
    [(pinned,)] = sql(database, "SELECT revision FROM jobs WHERE name = 'task'")
    apply(TASK.replace("true", "false") + flow)
    assert gate.db.check().problems == []
    sql(database, "UPDATE revisions SET sealed = zeroblob(64) WHERE id = ?", pinned)
    [problem] = gate.db.check().problems
    assert "'task' is damaged" in problem
