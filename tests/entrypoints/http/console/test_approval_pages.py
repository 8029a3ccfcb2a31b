"""What an approver is shown."""

import pytest

from oncegate import Invalid
from tests.support.logins import PASSWORD, sign_in
from tests.support.pages import Visitor

JOBS = """
    [jobs.deploy]
    command = ["true"]
    params.version = { type = "string", default = "v1" }
    approval = { by = ["ada"] }

    [jobs.release]
    steps.ship = { job = "deploy" }
"""
FREE_TEXT = [
    "Not on a Friday \N{SHRUG}\u200d\N{MALE SIGN}\ufe0f",
    "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f is closed",
    "Newer than Python 3.11: \U0001fae9",
    "A Persian word: \u0645\u06cc\u200c\u0631\u0648\u0645",
]


@pytest.fixture
def ada(gate, http, apply):
    apply(JOBS)
    return Visitor(gate, http)


def test_the_list_shows_parameters_and_the_person_behind_a_workflow(ada, gate, http):
    gate.users.create("sam", role="operator", password=PASSWORD, all_jobs=True)
    ada.csrf = sign_in(http, "sam")
    assert ada.submit("/tasks/jobs/release").status == 303
    sign_in(http)
    rows = ada.get("/tasks/approvals").text(tag="tbody")
    assert ("version = v1 sam" in rows, "admin:" in rows) == (True, False)


def test_the_card_says_that_the_job_is_disabled_or_a_newer_request_waits(ada, gate):
    older, newer = gate.trigger("deploy").id, gate.trigger("deploy").id
    page = ada.get(f"/tasks/executions/{older}")
    assert page.one(id="newer")["href"] == f"/tasks/executions/{newer}"
    assert (page.text(id="action"), "disabled" in page.text(id="approval")) == ("", False)
    gate.jobs.disable("deploy")
    page = ada.get(f"/tasks/executions/{newer}")
    assert ("will still start" in page.text(id="approval"), page.all(id="newer")) == (True, [])
    ada.post(f"/tasks/executions/{newer}/approve")
    assert gate.executions.show(newer).waiting_for == "worker"


@pytest.mark.parametrize("text", FREE_TEXT, ids=["joiner", "flag", "new", "non-joiner"])
def test_free_text_keeps_emoji_and_a_denial_names_the_person(ada, gate, text):
    asked = gate.trigger("deploy").id
    page = ada.get(ada.post(f"/tasks/executions/{asked}/deny", comment=text).headers["location"])
    assert page.text(id="reason") == f"Denied by ada: {text}"
    assert "admin:" not in ada.get(f"/tasks/executions/{asked}", lang="zh_CN").text()
    assert gate.executions.show(asked).reason == f"Denied by admin:ada: {text}"
    assert ada.post("/tasks/pauses", reason=text).status == 303
    assert text in ada.get("/tasks/pauses").text()


@pytest.mark.parametrize("char", ["\x1b", "\u202e", "\u200b", "\U000e0041"], ids=ascii)
def test_free_text_cannot_hide_or_reorder_words(ada, gate, char):
    with pytest.raises(Invalid):
        gate.executions.deny(gate.trigger("deploy").id, comment=f"No{char}t now")
