"""Secret parameters and unmasked results in the store: keys, reruns, steps, peppers and damage."""

import json
from contextlib import closing

import pytest
from sqlalchemy import select

from oncegate.adapters.sql.schema import metadata
from oncegate.domain.errors import Damaged, Invalid, InvalidParams, KeyReused
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.idempotency import TriggerRequest, fingerprint
from oncegate.domain.runs.masking import Mask
from oncegate.domain.runs.secret_params import DAMAGED
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.runs import triggers
from oncegate.usecases.upkeep import retention
from tests.support.driver import Driver, definition
from tests.support.flows import flow, step, steps_of

pytestmark = pytest.mark.both_databases

WORD = "correct-horse-battery"
PASSWORD = Param("password", secret=True, required=True)
DUMP = {"path": "/backups/postgres/monday.sql", "size": 7}
SECRETS = metadata.tables["execution_secrets"]


@pytest.fixture
def reset(driver):
    driver.job(params=(PASSWORD, Param("user")), retries=1)


def kinds(driver):
    with driver.runtime.store.snapshot() as connection:
        return sorted(connection.scalars(select(SECRETS.c.kind)))


def damage(driver, kind):
    with driver.runtime.store.exclusive() as connection:
        connection.execute(SECRETS.update().where(SECRETS.c.kind == kind).values(sealed=bytes(40)))


def claimed(driver):
    [only] = driver.check_in(free=8).claimed
    return only


def rerun(driver, earlier, key=None, failed=False, **secrets):
    return driver.start(triggers.rerun, driver.local_caller, earlier.id, key, failed, secrets)


@pytest.fixture
def dumped(driver):
    """A workflow whose first step has returned a path that holds its secret."""
    taken = {"path": "<steps.dump.path", "size": "<steps.dump.size", "word": "<params.password"}
    plain = Param("path"), Param("size", ParamType.INTEGER), Param("word")
    driver.apply(
        definition("task"),
        definition("upload", params=plain),
        flow("inner", {"dump": step(), "up": step("upload", "dump", **taken)}, params=(PASSWORD,)),
        flow("outer", {"all": step("inner", password="<params.password")}, params=(PASSWORD,)),
    )
    outer = driver.run("outer", password=WORD)
    outcome = Outcome(Status.SUCCESS).with_result(json.dumps(DUMP).encode(), Mask([b"postgres"]))
    dump = driver.tell(claimed(driver).execution, outcome)
    assert json.loads(dump.result) == {"path": "/backups/***/monday.sql", "size": 7}
    return outer


def test_every_attempt_gets_the_secret_and_the_end_erases_it(driver, reset, clock):
    driver.run(password=WORD, user="ada")
    for status in Status.FAILED, Status.SUCCESS:
        assert kinds(driver) == ["params"]
        attempt = claimed(driver)
        assert attempt.params == {"password": WORD, "user": "ada"}
        assert attempt.execution.params == {"password": "***", "user": "ada"}
        assert WORD not in repr(attempt)
        driver.finish(attempt.execution, status)
        clock.advance("1h")
    assert kinds(driver) == []


def test_a_cancellation_erases_it(driver, reset):
    driver.cancel(driver.run(password=WORD))
    assert kinds(driver) == []


def test_a_key_compares_the_secret_after_the_run_and_after_the_old_pepper_is_gone(
    driver, reset, gate, home
):
    first = driver.running(key="reset-0001", password=WORD)
    driver.finish(first)
    with driver.runtime.store.snapshot() as connection:
        stored = connection.scalar(select(metadata.tables["executions"].c.fingerprint))
    assert stored != fingerprint({"password": WORD})
    waiting = driver.run(password="another")
    assert [each.needed for each in gate.keys.rotate().old_peppers] == [False]
    (home / "peppers").write_text((home / "peppers").read_text().partition("\n")[2])

    with closing(Runtime(driver.runtime.setup).open()) as restarted:
        again = Driver(restarted)
        assert again.run(key="reset-0001", password=WORD).id == first.id
        with pytest.raises(KeyReused):
            again.run(key="reset-0001", password=WORD + "!")
        attempt = claimed(again)
        assert (attempt.execution.id, attempt.params) == (waiting.id, {"password": "another"})


def test_a_rerun_needs_the_secret_again_and_takes_nothing_else(driver, reset):
    driver.finish(first := driver.running(password=WORD, user="ada"))
    with pytest.raises(InvalidParams, match="'password' is not kept"):
        rerun(driver, first)
    with pytest.raises(InvalidParams, match="'user' is not one"):
        rerun(driver, first, password=WORD, user="eve")
    rerun(driver, first, "rerun-0001", password="new")
    assert rerun(driver, first, "rerun-0001", password="new").replayed
    with pytest.raises(KeyReused):
        rerun(driver, first, "rerun-0001", password="newer")
    assert claimed(driver).params == {"password": "new", "user": "ada"}


def test_a_step_gets_whole_values_and_only_the_secret_ones_are_hidden(driver, dumped, clock):
    upload = claimed(driver)
    assert upload.params == {**DUMP, "word": WORD}
    assert upload.execution.params == {"path": "***", "size": 7, "word": "***"}
    driver.finish(upload.execution)
    assert (driver.stored(dumped).status, kinds(driver)) == (Status.SUCCESS, ["result"])

    clock.advance("400d")
    while retention.purge(driver.runtime.store, driver.runtime.blobs, driver.policy):
        pass
    assert kinds(driver) == []


def test_each_resume_gets_the_kept_result_whole(driver, dumped, gate):
    for word in "second", "third":
        driver.finish(claimed(driver).execution, Status.FAILED)
        gate.keys.rotate()
        dumped = rerun(driver, dumped, failed=True, password=word).execution
    upload = claimed(driver)
    assert (upload.params, upload.execution.params["path"]) == ({**DUMP, "word": "third"}, "***")


def test_a_value_that_was_secret_in_a_step_stays_secret_in_its_rerun(driver, dumped):
    driver.finish(upload := claimed(driver).execution)
    again = rerun(driver, upload, path="/elsewhere", word=WORD).execution
    assert driver.stored(again).params == {"path": "***", "size": 7, "word": "***"}


def test_a_damaged_result_fails_the_step_that_needs_it(driver, dumped):
    driver.finish(claimed(driver).execution, Status.FAILED)
    damage(driver, "result")
    resumed = rerun(driver, dumped, failed=True, password=WORD).execution
    upload = steps_of(driver, steps_of(driver, resumed)["all"])["up"]
    assert (upload.status, upload.reason) == (Status.FAILED, DAMAGED)


def test_a_damaged_secret_is_reported_and_holds_up_nothing_else(driver, gate):
    driver.job(params=(PASSWORD,))
    broken = driver.run(key="reset-0001", password=WORD)
    damage(driver, "params"), damage(driver, "fingerprint")
    driver.run(password="sound")
    gate.keys.rotate()
    assert [broken.id in each for each in gate.db.check().problems] == [True, True]
    assert claimed(driver).params == {"password": "sound"}
    assert (driver.stored(broken).status, driver.stored(broken).reason) == (Status.FAILED, DAMAGED)
    with pytest.raises(Damaged):
        driver.run(key="reset-0001", password=WORD)


def test_a_worker_that_lacks_the_pepper_leaves_the_run_for_one_that_has_it(
    driver, reset, home, clock
):
    first, setup = (home / "peppers").read_text().strip(), driver.runtime.setup
    peppers = {"pepper": "a-second-pepper-for-tests-0123456789", "old_peppers": [first]}
    with closing(Runtime(replace(setup, arguments={**setup.arguments, **peppers})).open()) as new:
        waiting = Driver(new).run(password=WORD)
        assert driver.claim() == []
        assert "lacks the pepper" in driver.stored(waiting).reason
        clock.advance("10s")
        assert claimed(Driver(new)).params == {"password": WORD}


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


def test_a_secret_that_was_typed_on_a_command_line_starts_nothing(driver, reset):
    def start(*arguments):
        request = TriggerRequest.of("report", {"password": WORD, "user": "ada"}, None)
        driver.start(triggers.trigger, driver.local_caller, replace(request, arguments=arguments))

    with pytest.raises(InvalidParams, match="--param-stdin password"):
        start("user", "password")
    start("user")
    assert len(driver.executions()) == 1
