"""The pages of jobs and executions."""

import pytest

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.usecases.workers import attempts
from tests.support.driver import report_on


@pytest.fixture
def work(runtime):
    """Play the worker: claim what waits, or report on *running*."""

    def work(running=None, printed=b"", status=None):
        outcome = status and Outcome(status)
        running = running and runtime.store.read(lambda tx: tx.executions.get(running.id))
        news = [report_on(running, NewOutput.of(printed), outcome)] if running else []
        reply = runtime.store.write(
            attempts.check_in, Claimant("worker-1"), runtime.policy, news, 1
        )
        return reply.claimed[0].execution if reply.claimed else None

    return work


def test_the_list_gives_the_schedule_in_words_and_is_searched_by_name_or_group(ada):
    assert "At 09:00, Monday through Friday" in ada.get("/tasks").text()
    for search, names in (" FIN ", ["report"]), ("epl", ["deploy"]), ("%", []):
        assert [each["text"] for each in ada.get("/tasks", name=search).all(tag="b")] == names


def test_a_jobs_secrets_are_not_on_its_page(ada):
    page = ada.get("/tasks/jobs/report")
    assert page.status == 200
    assert "hunter2" not in page.html


def test_one_form_sent_twice_starts_one_execution_with_typed_parameters(ada, gate):
    key = ada.get("/tasks/jobs/deploy").one(name="key")["value"]
    fields = {"param.version": "v7", "param.replicas": "", "param.key": "true", "key": key}
    answers = [ada.post("/tasks/jobs/deploy", fields) for _ in range(2)]
    [started] = gate.executions.list()
    assert {each.headers["location"] for each in answers} == {f"/tasks/executions/{started.id}"}
    assert started.params == {"version": "v7", "replicas": 2, "key": True}
    assert started.actor == "admin:ada"

    changed = ada.post("/tasks/jobs/deploy", fields | {"param.version": "v8"})
    assert changed.status == 422
    assert changed.one(name="key")["value"] != key


def test_a_bad_run_form_keeps_what_was_typed_and_names_the_cause(ada, gate):
    fields = {"param.version": "v7", "param.replicas": "many", "param.region": "us"}
    page = ada.submit("/tasks/jobs/deploy", fields)
    assert page.status == 400
    assert page.text(role="alert") == "The parameter 'replicas' must be of type integer."
    assert page.one(name="param.version")["value"] == "v7"
    assert page.one(name="param.replicas")["value"] == "many"
    assert [each["value"] for each in page.all(selected=None)] == ["us", "false"]
    assert gate.executions.list() == []


def test_a_disabled_job_does_not_run_until_it_is_enabled(ada):
    ada.post("/tasks/jobs/report/disable")
    assert ada.submit("/tasks/jobs/report").text(role="alert") == "The job is disabled."
    ada.post("/tasks/jobs/report/enable")
    assert ada.submit("/tasks/jobs/report").status == 303


def test_the_chart_draws_each_duration_to_scale_and_marks_a_failure(ada, gate, clock, work):
    for length, status in ("10s", Status.SUCCESS), ("20s", Status.FAILED), ("4s", Status.SUCCESS):
        gate.trigger("report")
        running = work()
        clock.advance(length)
        work(running, status=status)
    page = ada.get("/tasks/jobs/report")
    bars = [each for each in page.all(tag="rect", rx="2") if "%" in each["x"]]
    assert [float(bar["height"]) for bar in bars] == [70, 140, 28]
    assert [bar["x"] for bar in bars] == sorted(bar["x"] for bar in bars)
    assert len(page.all(href="#i-FAILED", height="14")) == 1
    [failed] = gate.executions.list(status="FAILED")
    assert page.one(tag="a", **{"class": "is-FAILED"})["href"] == f"/tasks/executions/{failed.id}"
    assert "Succeeded2 Failed1 Median duration7 s" in page.text()


def test_following_a_run_gives_each_character_once_and_needs_the_session(ada, gate, work):
    address, running = f"/tasks/executions/{gate.trigger('report').id}", work()
    seen = []
    for printed in b"one \xe4\xb8", b"", b"\xad \x1b[31mtwo\x1b[0m":
        work(running, printed)
        page = ada.get(address)
        seen.append(page.one(id="output")["text"])
        [address] = [each["data-poll"] for each in page.elements if "data-poll" in each]
    assert seen == ["one ", "", "中 two"]

    work(running, b"after the session")
    gate.users.disable("ada")
    refused = ada.get(address)
    assert (refused.status, refused.html) == (303, "")


def test_cancel_names_its_actor_and_says_when_it_came_too_late(ada, gate, work):
    waiting = f"/tasks/executions/{gate.trigger('report').id}"
    ada.post(f"{waiting}/cancel")
    assert "UTC ada Cancelled while it waited." in ada.get(waiting).text(id="history")

    ended = f"/tasks/executions/{gate.trigger('report').id}"
    work(work(), status=Status.SUCCESS)
    late = ada.post(f"{ended}/cancel")
    assert late.text(role="alert") == "The execution has already ended as SUCCESS."

    again = {ada.post(f"{ended}/rerun", key="one-showing").headers["location"] for _ in range(2)}
    assert len(again - {ended}) == 1
    assert len(gate.executions.list()) == 3


def test_executions_are_filtered_and_the_filter_outlasts_paging(ada, gate):
    gate.trigger("deploy", params={"version": "v1"})
    started = [gate.trigger("report").id for _ in range(28)]
    gate.executions.cancel(started[0])
    first = ada.get("/tasks/executions", job="report", status="ACCEPTED")
    second = ada.get(first.one(rel="next")["href"])
    assert "1–25 of 27" in first.text()
    assert "26–27 of 27" in second.text()
    assert not second.all(rel="next")
    cancelled = ada.get("/tasks/executions", job="report", status="CANCELLED").html
    assert [each for each in started if f"/tasks/executions/{each}" in cancelled] == started[:1]

    wrong = ada.get("/tasks/executions", job="reprot")
    assert wrong.text(role="alert") == "There is no job 'reprot'; did you mean 'report'?"
    assert wrong.one(name="job")["value"] == "reprot"
