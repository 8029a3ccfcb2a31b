"""Reading an execution's output in parts, with a service token."""

import pytest

from oncegate.domain import errors
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.usecases.runs import shared_output
from tests.support.stage import Stage

pytestmark = pytest.mark.both_databases


@pytest.fixture
def stage(runtime):
    stage = Stage(runtime)
    stage.job(share_output=True)
    return stage


def parts(stage, caller, execution):
    found = [stage.read(shared_output.read, caller, execution.id, 0)]
    while not found[-1].final:
        found.append(stage.read(shared_output.read, caller, execution.id, found[-1].offset))
    return [part.text for part in found]


@pytest.mark.parametrize("characters", [0, 10, 200_000, 1_000_000])
def test_the_parts_are_bounded_and_add_up_to_what_is_kept(stage, characters):
    ended = stage.finish(stage.running(), printed=("汉" * characters).encode())
    found = parts(stage, stage.service(), ended)
    assert "".join(found) == stage.detail(ended).output
    assert max(len(part.encode()) for part in found) < 1.6 * shared_output.WINDOW


def test_it_goes_on_from_an_offset_while_the_job_runs(stage):
    caller, running = stage.service(), stage.tell(stage.running(), printed=b"one \xe6")
    first = stage.read(shared_output.read, caller, running.id, 0)
    assert (first.text, first.offset, first.final) == ("one ", 4, False)
    stage.finish(running, printed=b"\xb1\x89")
    second = stage.read(shared_output.read, caller, running.id, first.offset)
    assert (second.text, second.offset, second.final) == ("汉", 7, True)
    assert stage.read(shared_output.read, caller, running.id, 2**64).final


def test_who_may_read_it(stage):
    starter = stage.service(scopes=["jobs:trigger"])
    own, others = stage.trigger(starter).execution, stage.run()
    stage.job("other")
    assert stage.read(shared_output.read, starter, own.id, 0).text == ""
    for caller, execution, error in (
        (starter, others, errors.ExecutionAccessDenied),
        (stage.service(jobs=["other"]), own, errors.ExecutionAccessDenied),
        (stage.service(scopes=["jobs:read"]), own, errors.InsufficientScope),
        (stage.abroad.service(), own, errors.ExecutionNotFound),
    ):
        with pytest.raises(error):
            stage.read(shared_output.read, caller, execution.id, 0)


def test_the_job_must_have_shared_it_then_and_still_share_it(stage):
    caller, shared = stage.service(), stage.run()
    stage.job()
    private = stage.run()
    with pytest.raises(errors.OutputNotShared):
        stage.read(shared_output.read, caller, shared.id, 0)
    stage.job(share_output=True)
    with pytest.raises(errors.OutputNotShared):
        stage.read(shared_output.tail, caller, private.id, 10)


def test_a_token_with_neither_scope_is_told_of_the_one_for_reading(stage):
    with pytest.raises(errors.InsufficientScope, match="executions:read"):
        stage.read(shared_output.read, stage.service(scopes=["jobs:read"]), stage.run().id, 0)


def test_the_tail_is_the_last_bytes_and_says_how_many_came_before(stage):
    caller, running = stage.service(), stage.tell(stage.running(), printed=b"one ")
    running = stage.tell(stage.tell(running, printed=b"two "), printed=b"three\xe6")

    def tail(most):
        return stage.read(shared_output.tail, caller, running.id, most)

    assert tail(99).output == "one two three"
    assert tail(8).output == "\n[... 6 bytes cut ...]\no three"
    ended = stage.tell(running, Outcome(Status.SUCCESS, result='{"n":1}'))
    report = tail(14)
    assert report.output == "one two three\N{REPLACEMENT CHARACTER}"
    assert (report.execution.id, report.result) == (ended.id, '{"n":1}')
