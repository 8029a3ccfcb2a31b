"""Secret parameters and unmasked results in the store: keys, reruns, steps, peppers and damage."""

import json
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import select

from oncegate.adapters.sql.schema import metadata
from oncegate.domain.errors import Damaged, Invalid, InvalidParams, KeyReused
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.idempotency import fingerprint
from oncegate.domain.runs.masking import Mask
from oncegate.domain.runs.secret_params import DAMAGED
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.runs import triggers
from oncegate.usecases.upkeep import retention
from tests.support.flows import flow, step, steps_of
from tests.support.stage import Stage, definition

pytestmark = pytest.mark.both_databases

WORD = "correct-horse-battery"
PASSWORD = Param("password", secret=True, required=True)
DUMP = {"path": "/backups/postgres/monday.sql", "size": 7}
SECRETS = metadata.tables["execution_secrets"]


@pytest.fixture
def reset(stage):
    stage.job(params=(PASSWORD, Param("user")), retries=1)


def kinds(stage):
    with stage.runtime.store.snapshot() as connection:
        return sorted(connection.scalars(select(SECRETS.c.kind)))


def damage(stage, kind):
    with stage.runtime.store.exclusive() as connection:
        connection.execute(SECRETS.update().where(SECRETS.c.kind == kind).values(sealed=bytes(40)))


def claimed(stage):
    [only] = stage.check_in(free=8).claimed
    return only


def rerun(stage, earlier, key=None, failed=False, **secrets):
    return stage.start(triggers.rerun, stage.local_caller, earlier.id, key, failed, secrets)


@pytest.fixture
def dumped(stage):
    """A workflow whose first step has returned a path that holds its secret."""
    taken = {"path": "<steps.dump.path", "size": "<steps.dump.size", "word": "<params.password"}
    plain = Param("path"), Param("size", ParamType.INTEGER), Param("word")
    stage.apply(
        definition("task"),
        definition("upload", params=plain),
        flow("inner", {"dump": step(), "up": step("upload", "dump", **taken)}, params=(PASSWORD,)),
        flow("outer", {"all": step("inner", password="<params.password")}, params=(PASSWORD,)),
    )
    outer = stage.run("outer", password=WORD)
    outcome = Outcome(Status.SUCCESS).with_result(json.dumps(DUMP).encode(), Mask([b"postgres"]))
    dump = stage.tell(claimed(stage).execution, outcome)
    assert json.loads(dump.result) == {"path": "/backups/***/monday.sql", "size": 7}
    return outer


def test_every_attempt_gets_the_secret_and_the_end_erases_it(stage, reset, clock):
    stage.run(password=WORD, user="ada")
    for status in Status.FAILED, Status.SUCCESS:
        assert kinds(stage) == ["params"]
        attempt = claimed(stage)
        assert attempt.params == {"password": WORD, "user": "ada"}
        assert attempt.execution.params == {"password": "***", "user": "ada"}
        assert WORD not in repr(attempt)
        stage.finish(attempt.execution, status)
        clock.advance("1h")
    assert kinds(stage) == []


def test_a_cancellation_erases_it(stage, reset):
    stage.cancel(stage.run(password=WORD))
    assert kinds(stage) == []


def test_a_key_compares_the_secret_after_the_run_and_after_the_old_pepper_is_gone(
    stage, reset, gate, home
):
    first = stage.running(key="reset-0001", password=WORD)
    stage.finish(first)
    with stage.runtime.store.snapshot() as connection:
        stored = connection.scalar(select(metadata.tables["executions"].c.fingerprint))
    assert stored != fingerprint({"password": WORD})
    waiting = stage.run(password="another")
    assert [each.needed for each in gate.keys.rotate().old_peppers] == [False]
    (home / "peppers").write_text((home / "peppers").read_text().partition("\n")[2])

    with closing(Runtime(stage.runtime.setup).open()) as restarted:
        again = Stage(restarted)
        assert again.run(key="reset-0001", password=WORD).id == first.id
        with pytest.raises(KeyReused):
            again.run(key="reset-0001", password=WORD + "!")
        attempt = claimed(again)
        assert (attempt.execution.id, attempt.params) == (waiting.id, {"password": "another"})


def test_a_rerun_needs_the_secret_again_and_takes_nothing_else(stage, reset):
    stage.finish(first := stage.running(password=WORD, user="ada"))
    with pytest.raises(InvalidParams, match="'password' is not kept"):
        rerun(stage, first)
    with pytest.raises(InvalidParams, match="'user' is not one"):
        rerun(stage, first, password=WORD, user="eve")
    rerun(stage, first, "rerun-0001", password="new")
    assert rerun(stage, first, "rerun-0001", password="new").replayed
    with pytest.raises(KeyReused):
        rerun(stage, first, "rerun-0001", password="newer")
    assert claimed(stage).params == {"password": "new", "user": "ada"}


def test_a_step_gets_whole_values_and_only_the_secret_ones_are_hidden(stage, dumped, clock):
    upload = claimed(stage)
    assert upload.params == {**DUMP, "word": WORD}
    assert upload.execution.params == {"path": "***", "size": 7, "word": "***"}
    stage.finish(upload.execution)
    assert (stage.stored(dumped).status, kinds(stage)) == (Status.SUCCESS, ["result"])

    clock.advance("400d")
    while retention.purge(stage.runtime.store, stage.runtime.blobs, stage.policy):
        pass
    assert kinds(stage) == []


def test_each_resume_gets_the_kept_result_whole(stage, dumped, gate):
    for word in "second", "third":
        stage.finish(claimed(stage).execution, Status.FAILED)
        gate.keys.rotate()
        dumped = rerun(stage, dumped, failed=True, password=word).execution
    upload = claimed(stage)
    assert (upload.params, upload.execution.params["path"]) == ({**DUMP, "word": "third"}, "***")


def test_a_value_that_was_secret_in_a_step_stays_secret_in_its_rerun(stage, dumped):
    stage.finish(upload := claimed(stage).execution)
    again = rerun(stage, upload, path="/elsewhere", word=WORD).execution
    assert stage.stored(again).params == {"path": "***", "size": 7, "word": "***"}


def test_a_damaged_result_fails_the_step_that_needs_it(stage, dumped):
    stage.finish(claimed(stage).execution, Status.FAILED)
    damage(stage, "result")
    resumed = rerun(stage, dumped, failed=True, password=WORD).execution
    upload = steps_of(stage, steps_of(stage, resumed)["all"])["up"]
    assert (upload.status, upload.reason) == (Status.FAILED, DAMAGED)


def test_a_damaged_secret_is_reported_and_holds_up_nothing_else(stage, gate):
    stage.job(params=(PASSWORD,))
    broken = stage.run(key="reset-0001", password=WORD)
    damage(stage, "params"), damage(stage, "fingerprint")
    stage.run(password="sound")
    gate.keys.rotate()
    assert [broken.id in each for each in gate.db.check().problems] == [True, True]
    assert claimed(stage).params == {"password": "sound"}
    assert (stage.stored(broken).status, stage.stored(broken).reason) == (Status.FAILED, DAMAGED)
    with pytest.raises(Damaged):
        stage.run(key="reset-0001", password=WORD)


def test_a_worker_that_lacks_the_pepper_leaves_the_run_for_one_that_has_it(
    stage, reset, home, clock
):
    first, setup = (home / "peppers").read_text().strip(), stage.runtime.setup
    peppers = {"pepper": "a-second-pepper-for-tests-0123456789", "old_peppers": [first]}
    with closing(Runtime(replace(setup, arguments={**setup.arguments, **peppers})).open()) as new:
        waiting = Stage(new).run(password=WORD)
        assert stage.claim() == []
        assert "lacks the pepper" in stage.stored(waiting).reason
        clock.advance("10s")
        assert claimed(Stage(new)).params == {"password": WORD}


@pytest.mark.parametrize(
    ("line", "refusal"),
    [
        ("w.steps.a = { job = 'a', params.pin = 'literal' }", "cannot be written here"),
        ("w.steps.a = { job = 'a', params.pin.from = 'params.open' }", "must be secret too"),
        ("a.on = { hook = 'shop', params.pin = 'literal' }", "cannot be written here"),
        ("a.params.pin.default = 'literal'", "cannot have a default or choices"),
        ("a.params.pin.choices = ['literal']", "cannot have a default or choices"),
    ],
)
def test_a_definition_cannot_hold_or_show_a_secret(apply, line, refusal):
    with pytest.raises(Invalid, match=refusal) as refused:
        apply(f"""
            [jobs]
            a.command = "true"
            a.params.pin.secret = true
            w.params.open = {{}}
            w.steps.first.job = "a"
            {line}
        """)
    assert "literal" not in refused.value.detail
