import pytest

from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.output import KEPT, Excerpt, NewOutput, kept_at_each_end
from oncegate.usecases.runs import executions
from tests.support.driver import report_on

pytestmark = pytest.mark.both_databases

HEAD = TAIL = kept_at_each_end(None)


@pytest.fixture
def running(driver):
    driver.job(retries=1)
    return driver.running()


def test_output_is_followed_as_it_comes_across_attempts(driver, clock, running):
    def since(*offset):
        return driver.read(executions.excerpt, driver.local_caller, running.id, *offset)

    assert since() == Excerpt("", 0, False)
    driver.tell(running, printed=b"one ")
    assert since() == Excerpt("one ", 4, False, b"one ")
    driver.finish(running, Status.FAILED, printed=b"two ")
    assert since(4) == Excerpt("two ", 8, False, b"two ")
    clock.advance("1s")
    driver.finish(*driver.claim(), printed=b"\xff\0")
    assert (since(8), since(10)) == (
        Excerpt("\ufffd\0", 10, True, b"\xff\0"),
        Excerpt("", 10, True),
    )
    assert driver.detail(running).output == "one two \ufffd\0"
    rest = driver.read(executions.detail, driver.local_caller, running.id, 4)
    assert (rest.output, rest.offset) == ("two \ufffd\0", 10)


def test_a_flood_is_cut_in_the_store_too(driver, running):
    for letter in (b"a", b"b", b"c"):
        driver.tell(running, printed=letter * KEPT)
    assert driver.finish(running).status is Status.SUCCESS
    mark = f"\n[... {3 * KEPT - HEAD - TAIL} bytes cut ...]\n"
    assert driver.detail(running).output.split(mark) == ["a" * HEAD, "c" * TAIL]
    chunks = driver.read(lambda tx: tx.output.since(running.id, 0))
    assert sum(len(chunk.data) for chunk in chunks) <= KEPT


def test_output_that_is_sent_again_after_an_unsure_commit_is_stored_once(driver, running):
    for offset, printed in [(0, b"one "), (4, b"two "), (4, b"two "), (4, b"two three")]:
        driver.check_in(report_on(running, NewOutput.of(printed), None, offset))
    assert driver.detail(running).output == "one two three"


def test_the_cut_is_exact_when_it_ends_inside_a_stored_chunk(driver, running):
    driver.tell(running, printed=b"a" * HEAD + b"01234" + b"b" * (TAIL - 5))
    driver.finish(running, printed=b"end")
    head, tail = driver.detail(running).output.split("\n[... 3 bytes cut ...]\n")
    assert (len(head), len(tail), tail[:3], tail[-4:]) == (HEAD, TAIL, "34b", "bend")
