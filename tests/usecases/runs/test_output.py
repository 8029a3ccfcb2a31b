import pytest

from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.output import KEPT, Excerpt, NewOutput, kept_at_each_end
from oncegate.usecases.runs import executions
from oncegate.usecases.workers import attempts

pytestmark = pytest.mark.both_databases

HEAD = TAIL = kept_at_each_end(None)


@pytest.fixture
def running(stage):
    stage.job(retries=1)
    return stage.running()


def test_output_is_followed_as_it_comes_across_attempts(stage, clock, running):
    def since(*offset):
        return stage.read(executions.excerpt, stage.local_caller, running.id, *offset)

    assert since() == Excerpt("", 0, False)
    stage.tell(running, printed=b"one ")
    assert since() == Excerpt("one ", 4, False)
    stage.finish(running, Status.FAILED, printed=b"two ")
    assert since(4) == Excerpt("two ", 8, False)
    clock.advance("1s")
    stage.finish(*stage.claim(), printed=b"\xff\0")
    assert (since(8), since(10)) == (Excerpt("\ufffd\0", 10, True), Excerpt("", 10, True))
    assert stage.detail(running).output == "one two \ufffd\0"
    rest = stage.read(executions.detail, stage.local_caller, running.id, 4)
    assert (rest.output, rest.offset) == ("two \ufffd\0", 10)


def test_a_flood_is_cut_in_the_store_too(stage, running):
    for letter in (b"a", b"b", b"c"):
        stage.tell(running, printed=letter * KEPT)
    assert stage.finish(running).status is Status.SUCCESS
    mark = f"\n[... {3 * KEPT - HEAD - TAIL} bytes cut ...]\n"
    assert stage.detail(running).output.split(mark) == ["a" * HEAD, "c" * TAIL]
    chunks = stage.read(lambda tx: tx.output.since(running.id, 0))
    assert sum(len(chunk.data) for chunk in chunks) <= KEPT


def test_output_that_is_sent_again_after_an_unsure_commit_is_stored_once(stage, running):
    for offset, printed in [(0, b"one "), (4, b"two "), (4, b"two "), (4, b"two three")]:
        stage.check_in(attempts.AttemptUpdate(running, NewOutput.of(printed), None, offset))
    assert stage.detail(running).output == "one two three"


def test_the_cut_is_exact_when_it_ends_inside_a_stored_chunk(stage, running):
    stage.tell(running, printed=b"a" * HEAD + b"01234" + b"b" * (TAIL - 5))
    stage.finish(running, printed=b"end")
    head, tail = stage.detail(running).output.split("\n[... 3 bytes cut ...]\n")
    assert (len(head), len(tail), tail[:3], tail[-4:]) == (HEAD, TAIL, "34b", "bend")
