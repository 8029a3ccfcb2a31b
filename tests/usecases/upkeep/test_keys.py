from contextlib import ExitStack, closing
from datetime import timedelta

import pytest

from oncegate.domain.errors import Misconfigured
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.jobs import jobs
from oncegate.usecases.upkeep import keys
from tests.support.driver import Driver, definition
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

SECOND = "the-second-test-pepper-of-enough-length"


@pytest.fixture
def first(runtime):
    return (runtime.home / "peppers").read_text().strip()


@pytest.fixture
def start(runtime):
    """Start another process's worth of gate on the same database, with these peppers."""

    def start(*peppers):
        arguments = {**runtime.setup.arguments, "pepper": peppers[-1], "old_peppers": peppers[:-1]}
        other = Runtime(replace(runtime.setup, arguments=arguments))
        return Driver(runtimes.enter_context(closing(other)).open())

    with ExitStack() as runtimes:
        yield start


def needs(runtime):
    return refused(
        Misconfigured,
        "The setting 'pepper' is wrong for this database, which needs the pepper with id "
        f"{runtime.keyring.newest()}; to change peppers, keep the earlier ones in 'old_peppers'.",
    )


def test_a_wrong_pepper_stops_start_up_by_name(runtime, driver, start, first):
    with needs(runtime):
        start(SECOND)
    assert start(first).events() == []


def test_a_pepper_is_added_while_old_tokens_work(driver, start, first):
    old, later = driver.token(), start(first, SECOND)
    added = later.runtime.keyring.newest()
    assert driver.last_event() == (
        "keys.rotate",
        later.runtime.local_caller.actor,
        added,
        None,
        None,
    )
    assert later.admit(old.secret).account == "ci"
    assert later.rotate(old.token.key_id).token.pepper_id == added
    assert start(first, SECOND).events() == later.events()


def test_an_old_pepper_is_needed_until_its_last_token_ends(runtime, driver, clock, start, first):
    driver.token(lifetime=timedelta(hours=1))
    new = start(first, SECOND).token(lifetime=timedelta(hours=2))
    assert driver.read(keys.needed) == {runtime.keyring.newest(), new.token.pepper_id}
    with needs(runtime):
        start(SECOND)
    clock.advance("1h")
    assert start(SECOND).admit(new.secret).account == "ci"
    clock.advance("1h")
    assert driver.read(keys.needed) == {new.token.pepper_id}


def test_an_old_pepper_is_needed_until_every_job_is_encrypted_again(
    runtime, driver, start, first, monkeypatch
):
    monkeypatch.setattr(keys, "BATCH", 2)
    driver.apply(*map(definition, "abc"))
    later = start(first, SECOND).runtime
    with needs(runtime):
        start(SECOND)
    keys.rotate(later.store, later.keyring, later.local_caller)
    assert start(SECOND).read(jobs.show, driver.local_caller, "c")[1] == definition("c")


def test_a_rotation_adopts_a_pepper_that_was_added_while_the_gate_ran(runtime, driver, first):
    (runtime.home / "peppers").write_text(f"{first}\n{SECOND}\n")
    keys.rotate(runtime.store, runtime.keyring, driver.local_caller)
    assert driver.last_event()[:3] == ("keys.rotate", "olive", runtime.keyring.newest())
