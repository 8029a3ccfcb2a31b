"""Long output is shown in parts, its end first."""

import re

import pytest

from oncegate.entrypoints.http.console import executions
from tests.support.driver import Driver
from tests.support.pages import Visitor

LINES = "".join(f"\x1b[32m第{n}行\x1b[0m\n" for n in range(300))


@pytest.fixture
def driver(runtime, monkeypatch):
    monkeypatch.setattr(executions, "TAIL", 500)
    monkeypatch.setattr(executions, "PART", 1000)
    return Driver(runtime)


def shown(page):
    return (page.all(id="output") or page.all(id="part"))[0]["text"]


def walk(visitor, page, direction):
    parts = [shown(page)]
    while link := page.all(rel=direction):
        page = visitor.get(link[0]["href"])
        parts.append(shown(page))
    return parts


@pytest.mark.both_databases
@pytest.mark.parametrize("limit", [None, 3000])
@pytest.mark.parametrize("text", [LINES, "没有换行" * 600], ids=["lines", "one line"])
def test_the_parts_add_up_to_the_whole_in_both_directions(gate, http, driver, text, limit):
    driver.job(output_limit=limit)
    running, printed = driver.running(), text.encode()
    for start in range(0, len(printed), 701):
        running = driver.tell(running, printed=printed[start : start + 701])
    address, ada = f"/tasks/executions/{driver.finish(running).id}", Visitor(gate, http)
    whole = re.sub(r"\x1b\[\d*m?", "", http.get(f"{address}/output").text)
    end = ada.get(address)
    backwards = walk(ada, end, "prev")
    forwards = walk(ada, ada.get(end.one(tag="a", text="Beginning")["href"]), "next")
    assert "".join(reversed(backwards)) == "".join(forwards) == whole
    assert len(backwards[0].encode()) <= 500
    assert max(len(each.encode()) for each in backwards + forwards) < 1100
    assert text[5:8] in ada.get(f"{address}/search", q=text[5:8]).text(id="matches")


def test_output_that_was_cut_to_little_is_shown_whole(gate, http, driver):
    driver.job(output_limit=264)
    ended = driver.finish(driver.running(), printed=b"a" * 5000)
    page = Visitor(gate, http).get(f"/tasks/executions/{ended.id}")
    assert shown(page) == "a" * 100 + "\n[... 4800 bytes cut ...]\n" + "a" * 100
    assert not page.all(rel="prev")


def test_a_live_page_appends_a_little_and_starts_over_after_a_flood(gate, http, driver):
    driver.job()
    running, ada = driver.tell(driver.running(), printed=LINES.encode()), Visitor(gate, http)
    page, seen = ada.get(f"/tasks/executions/{running.id}"), []
    for printed in "more\n", LINES:
        running = driver.tell(running, printed=printed.encode())
        page = ada.get(page.one(**{"class": "columns"})["data-poll"])
        seen.append(("data-afresh" in page.one(id="output"), shown(page).split()[-1]))
    assert seen == [(False, "more"), (True, "第299行")]
    assert page.all(rel="prev")
