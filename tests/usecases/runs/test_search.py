import pytest

from oncegate.domain import filters
from oncegate.domain.errors import Invalid, JobNotFound, Unauthenticated
from oncegate.domain.paging import Paging
from oncegate.domain.runs.executions import Status
from oncegate.usecases.runs import executions, search

pytestmark = pytest.mark.both_databases


@pytest.fixture
def ran(driver):
    """Run a job that prints these bytes, and return the execution's id."""
    driver.job()

    def ran(printed, status=Status.SUCCESS, job="report", on=driver):
        return on.finish(on.running(job), status, printed=printed).id

    return ran


@pytest.fixture
def grep(driver):
    def grep(text, by=driver.local_caller, limit=50, after=None, **where):
        paging, wanted = Paging(1, limit, 0, after), filters.Executions(grep=text, **where)
        found = driver.read(executions.page, by, paging, wanted)
        return [each.id for each in found.records], found.next

    return grep


def test_text_is_matched_literally_in_any_case_and_the_newest_comes_first(ran, grep):
    first, _, _, last = map(ran, (b"100% a_b.*", b"100x aXb", b"", b"\0\xff 100% a_b.* again"))
    assert grep("100% a_b.*") == ([last, first], None)
    assert grep("A_B") == ([last, first], None)


def test_a_match_may_cross_the_border_of_chunks_and_of_a_character(driver, ran, grep):
    large = ran(b"." * (64 * 1024 - 4) + "磁盘 full".encode())
    running = driver.running()
    for piece in (b"\xe7\xa3", b"\x81\xe7\x9b\x98 fu", b"ll"):
        running = driver.tell(running, printed=piece)
    assert grep("磁盘 full") == ([running.id, large], None)


def test_the_filters_of_a_list_apply_and_other_tenants_stay_unseen(driver, clock, ran, grep):
    driver.job("other")
    driver.abroad.job()
    old = ran(b"oops", Status.FAILED)
    clock.advance("1h")
    failed, fine, other = ran(b"oops", Status.FAILED), ran(b"oops"), ran(b"oops", job="other")
    ran(b"oops", on=driver.abroad)
    assert grep("oops") == ([other, fine, failed, old], None)
    assert grep("oops", job="other") == ([other], None)
    assert grep("oops", status=Status.FAILED) == ([failed, old], None)
    assert grep("oops", job="report", status=Status.FAILED, since=clock.now) == ([failed], None)
    with pytest.raises(JobNotFound):
        grep("oops", job="absent")
    with pytest.raises(Unauthenticated):
        grep("oops", by=driver.former_admin())


@pytest.mark.parametrize(("bound", "most"), [("MAX_EXECUTIONS", 3), ("MAX_BYTES", 9)])
def test_a_search_stops_at_its_bound_and_goes_on_from_there(
    driver, ran, grep, monkeypatch, bound, most
):
    monkeypatch.setattr(search, bound, most)
    ids = [ran(b"hit" if n % 2 else b"no!") for n in range(8)]
    first, position = grep("hit")
    driver.write(lambda tx: tx.executions.remove([ids[5]]))  # It is the one that it stopped at.
    second, position = grep("hit", after=position)
    assert (first, second) == ([ids[7], ids[5]], [ids[3]])
    assert grep("hit", after=position) == ([ids[1]], None)


def test_the_limit_leaves_a_way_to_the_other_matches(ran, grep):
    older, newer = ran(b"hit"), ran(b"hit")
    found, position = grep("hit", limit=1)
    assert (found, grep("hit", limit=1, after=position)) == ([newer], ([older], None))


@pytest.mark.parametrize(
    "query", [{"text": ""}, {"after": "x"}, {"after": ""}, {"after": "9" * 19}, {"limit": 0}]
)
def test_a_bad_query_is_refused(gate, query):
    with pytest.raises(Invalid):
        gate.executions.search(**{"text": "hit", **query})


def test_text_is_found_as_a_page_shows_it(ran, grep):
    coloured = ran(b"Refunding ORD-\x1b[32m99123\x1b[0m\n")
    assert (grep("ord-99123"), grep("32m")) == (([coloured], None), ([], None))
