"""Steps that carry their own target, and the features that they meet."""

import pytest

from oncegate import Conflict, Invalid, JobNotFound, OncegateError, Status
from oncegate.domain.filters import Executions
from oncegate.domain.paging import Paging
from oncegate.usecases.runs import executions, pauses
from tests.support.driver import Driver
from tests.support.flows import states, work

pytestmark = pytest.mark.both_databases

FILE = """
[pools]
db = 1

[defaults]
env.WORD = "shared"

[jobs.nightly]
group = "billing"
retention = "1d"
params.password.secret = true
steps.list = { command = '''echo '{"n": 2}' > "$ONCEGATE_RESULT"''', pool = "db" }
steps.use.command = 'echo $WORD $ONCEGATE_PARAM_N $ONCEGATE_PARAM_PASSWORD'
steps.use.after = "list"
steps.use.params = { n.from = "steps.list.n", password.from = "params.password" }
"""


@pytest.fixture
def driver(runtime):
    return Driver(runtime)


@pytest.fixture
def apply(gate, tmp_path):
    def apply(text=FILE, **options):
        (tmp_path / "jobs.toml").write_text(text)
        return {
            each.name: each.action for each in gate.jobs.apply(tmp_path / "jobs.toml", **options)
        }

    return apply


def test_they_run_with_defaults_values_and_secrets(gate, apply, tmp_path):
    def double(n: int):
        return {"n": 2 * n}

    first = {"python": double, "params": {"n": 4}}
    then = {
        "command": "echo $ONCEGATE_PARAM_N",
        "after": "a",
        "params": {"n": {"from": "steps.a.n"}},
    }
    gate.workflow("coded", {"a": first, "b": then})
    with gate.testing(tmp_path) as sandbox:
        apply()
        runs = (
            gate.trigger("nightly", params={"password": "a-long-password"}),
            gate.trigger("coded"),
        )
        sandbox.run()
        last = [gate.executions.show(each.id).steps[-1].id for each in runs]
        assert list(map(gate.executions.output, last)) == ["shared 2 ***\n", "8\n"]
        assert [each.job_name for each in gate.jobs.list()] == ["coded", "nightly"]
        shown = gate.jobs.show("nightly").target["steps"]["use"]
        assert (shown["command"][:4], shown["env"]) == ("echo", {"WORD": "********"})


def test_only_its_workflow_starts_it(gate, driver, apply):
    apply()
    driver.run("nightly")
    [step] = driver.claim()
    driver.finish(step)
    token = driver.service(groups=["billing"])
    for name in step.job_name, step.job_id:
        with pytest.raises(JobNotFound):
            driver.run(name)
        with pytest.raises(JobNotFound):
            driver.trigger(token, name)
    with pytest.raises(Conflict, match="only through its workflow"):
        gate.executions.rerun(step.id)
    for text in 'jobs.thief.steps.a.job = "nightly/list"', 'jobs."nightly/list".command = "true"':
        with pytest.raises(Invalid, match="name"):
            apply(text)
    with pytest.raises(Invalid, match="name"):
        gate.job("nightly/list")(lambda: None)


def test_a_resume_runs_the_mended_step_and_keeps_the_others(gate, driver, apply):
    text = 'jobs.flow.steps = { a.command = "true", b = { command = "false", after = "a" } }'
    apply(text)
    workflow = driver.run("flow")
    driver.finish(*driver.claim())
    driver.finish(*driver.claim(), Status.FAILED)
    apply(text.replace("a.command", "c.command").replace('"a"', '"c"'))
    with pytest.raises(Conflict, match="'a'"):  # Renamed, it would succeed a second time.
        gate.executions.rerun(workflow.id, failed=True)
    assert apply(text.replace("false", "true")) == {"flow": "updated"}
    gate.executions.rerun(workflow.id, failed=True)
    [claimed] = driver.check_in(free=2).claimed
    assert (claimed.execution.step, claimed.definition.target.command) == ("b", "true")


def test_approval_pools_and_pauses_hold_it(gate, driver, apply):
    steps = 'a = { command = "true", pool = "db" }, b = { command = "true", pool = "db" }'
    steps += ', c = { device = true, approval.by = "ada" }'
    apply(f"pools.db = 1\njobs.flow.steps = {{ {steps} }}")
    workflow = driver.run("flow")
    assert states(driver, workflow)["c"] == "approval"
    [first] = driver.claim()
    driver.write(pauses.pause, driver.local_caller, pauses.Selection(jobs=["flow"]), "upgrade")
    driver.finish(first)
    assert driver.claim() == []


def test_the_workflows_grant_covers_it_also_after_a_rename(driver, apply):
    text = (
        'jobs.other.command = "true"\njobs.old.steps = { a.command = "true", b.command = "true" }'
    )
    apply(text)
    driver.run("old")
    tokens = [driver.token(name, jobs=[name]).secret for name in ("old", "other")]
    apply(
        'jobs.old.command = "true"\njobs.new = { renamed_from = "old", steps.a.command = "true" }'
    )
    claimed = driver.claim()
    assert sorted(each.job_name for each in claimed) == ["new/a", "new/b"]
    own, other = map(driver.admit, tokens)
    for step in claimed:
        assert driver.read(executions.report, own, step.id).execution.id == step.id
        for stranger in other, driver.service("later" + step.step, jobs=["old"]):
            with pytest.raises(OncegateError):
                driver.read(executions.report, stranger, step.id)
    listed = driver.read(
        lambda tx: tx.executions.page("default", own.grant, Executions(), Paging())
    )
    assert sorted(each.job_name for each in listed.records) == ["new", "new/a", "new/b"]


def test_a_folder_renames_it_back_and_forth_and_a_new_namesake_gets_no_old_step(
    gate, driver, tmp_path
):
    def run(name, more="", source="git"):
        (folder := tmp_path / source).mkdir(exist_ok=True)
        (folder / "a.toml").write_text(f'[jobs.{name}]\nsteps.a.command = "true"\n{more}')
        gate.jobs.apply(folder, prune=True)
        driver.run(name)
        [step] = driver.claim()
        driver.finish(step)
        return step

    steps = run("old"), run("new", 'renamed_from = "old"'), run("old")
    assert [each.job_name for each in steps] == ["old/a", "new/a", "old/a"]
    assert len({each.job_id for each in steps}) == 1
    run("unrelated")
    namesake = run("old", source="elsewhere")
    assert [each.id for each in gate.executions.list(job="old/a")] == [namesake.id]


def test_a_run_keeps_a_step_that_an_edit_removes_and_its_pool_can_go(driver, apply):
    shorter = 'jobs.flow.steps.a.command = "true"\n'
    longer = shorter + 'jobs.flow.steps.b = { command = "true", after = "a", pool = "db" }\n'
    apply(longer + "pools.db = 1")
    workflow = driver.run("flow")
    with pytest.raises(Conflict, match="'flow/b' uses it"):
        apply(longer, prune=True)
    assert apply(shorter, prune=True) == {"flow": "updated", "db": "pruned"}
    assert work(driver) == ["a", "b"]
    assert driver.stored(workflow).status is Status.SUCCESS


def test_pruning_the_workflow_cancels_its_waiting_steps_and_it_can_come_back(driver, apply):
    text = 'jobs.flow.steps.a.command = "true"'
    apply(text)
    workflow = driver.run("flow")
    assert apply("[jobs]", prune=True) == {"flow": "pruned"}
    assert driver.claim() == []
    assert driver.stored(workflow).status.final
    assert apply(text) == {"flow": "created"}
    driver.run("flow")
    assert work(driver) == ["a"]


def test_an_edit_holds_for_a_step_that_waits(driver, apply):
    apply('jobs.flow.steps.a.command = "true"')
    workflow = driver.run("flow")
    apply('jobs.flow.steps.a = { command = "true", approval.by = "ada" }')
    assert driver.claim() == []
    assert states(driver, workflow) == {"a": "approval"}


def test_the_plan_shows_a_steps_keys_under_its_workflow(gate, apply, tmp_path):
    apply()
    assert set(apply().values()) == {"unchanged"}
    edited = FILE.replace('pool = "db"', 'retries = 2, env.KEY = "hidden"')
    (tmp_path / "jobs.toml").write_text(edited)
    [change, _] = gate.jobs.apply(tmp_path / "jobs.toml", dry_run=True)
    assert {each.key: (each.old, each.new) for each in change.differences} == {
        "steps.list.pool": ("db", None),
        "steps.list.retries": (None, 2),
        "steps.list.env.KEY": (None, "********"),
    }


def test_a_list_of_the_workflows_executions_leaves_its_steps_out(gate, driver, apply):
    apply()
    workflow = driver.run("nightly")
    assert [each.id for each in gate.executions.list(job="nightly")] == [workflow.id]
    assert [each.job_name for each in gate.executions.list(job="nightly/list")] == ["nightly/list"]
    for unknown in "nightly/none", "nightly/\0":
        with pytest.raises(JobNotFound):
            gate.executions.list(job=unknown)


def test_a_step_that_polls_says_so(gate, apply, tmp_path):
    with gate.testing(tmp_path) as sandbox:
        apply('jobs.flow.steps.a = { command = "exit 75", poll = { every = "1m", for = "1h" } }')
        started = gate.trigger("flow")
        sandbox.run()
        assert gate.executions.show(started.id).steps[0].waiting_for == "poll"
        assert gate.jobs.show("flow").target["steps"]["a"]["poll"] == {"every": "1m", "for": "1h"}


def test_it_takes_its_workflows_group_and_retention(driver, apply):
    apply()
    own, step = (
        driver.read(lambda tx, n=n: tx.jobs.get("default", n)) for n in ("nightly", "nightly/use")
    )
    assert (step.rules.group, step.rules.retention) == ("billing", own.rules.retention)


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ('command = "true", schedule = "@daily"', "'steps.a.schedule': A step does not take"),
        ('command = "true", job = "x"', "not both"),
        ('comand = "true"', "'steps.a.comand'.*did you mean 'command'"),
        ('command = "true", retries = -1', "'steps.a.retries'"),
        ('Command = "true", pool = "none"', "pool"),
    ],
)
def test_mistakes_name_the_step(apply, step, error):
    with pytest.raises(Invalid, match=error):
        apply(f"jobs.flow.steps.a = {{ {step} }}")
