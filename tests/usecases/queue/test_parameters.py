"""Choices that come from a result, and parameters in an HTTP job's URL."""

import json
from typing import Annotated

import pytest

from oncegate import ChoicesFrom
from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs import urls
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.jobs.targets import Http
from oncegate.domain.paging import Paging
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.service.mcp import schemas
from oncegate.usecases.jobs import jobs, schedules
from tests.support.driver import definition
from tests.support.flows import flow, step, steps_of
from tests.support.people import person
from tests.support.receiver import Receiver

pytestmark = pytest.mark.both_databases

HOSTS = ChoicesFrom("jobs.list.hosts.names")
HOST = Param("host", choices_from=HOSTS)


def lists(driver, names, status=Status.SUCCESS):
    driver.run("list.hosts")
    for held in driver.claim():
        driver.tell(held, Outcome(status, result=json.dumps({"names": names})))


def test_the_latest_success_decides_what_is_allowed(driver):
    several = Param("hosts", ParamType.LIST, choices_from=HOSTS)
    driver.apply(definition("list"), definition("list.hosts"), definition(params=(HOST, several)))
    with pytest.raises(InvalidParams, match="no choices now"):
        driver.run(host="a")
    lists(driver, ["old"])
    lists(driver, ["a", "b", "a", 7, {}, "key-***"])
    lists(driver, ["failed"], Status.FAILED)
    summary, _ = driver.read(jobs.show, driver.local_caller, "report")
    assert [each.choices for each in summary.job.rules.params] == [("a", "b")] * 2
    assert driver.run(host="a", hosts=["b", "a"]).status is Status.ACCEPTED
    for values in {"host": "old"}, {"host": "failed"}, {"host": "key-***"}, {"hosts": ["a", "c"]}:
        with pytest.raises(InvalidParams, match="among the job's choices"):
            driver.run(**values)


def test_a_step_or_a_slot_with_another_value_fails(driver, clock):
    hourly = {"schedule": "0 * * * *", "params": (Param("host", default="c", choices_from=HOSTS),)}
    steps = {"good": step("report", host="a"), "bad": step("report", host="c")}
    driver.apply(definition("list.hosts"), definition(**hourly), flow("flow", steps))
    lists(driver, ["a"])
    runs = steps_of(driver, driver.run("flow"))
    assert (runs["good"].status, runs["bad"].status) == (Status.ACCEPTED, Status.FAILED)
    clock.now = driver.stored_job().next_fire_at
    driver.write(schedules.fire_due, driver.runtime.calendar)
    slot = driver.executions()[-1]
    assert (slot.cause, slot.status, slot.reason) == ("schedule", "FAILED", runs["bad"].reason)


def test_a_grant_on_their_job_shows_them_to_a_person_but_not_to_a_token(driver):
    driver.apply(definition(params=(HOST,)), definition("list.hosts"))
    lists(driver, ["private"])
    sam, token = person(driver, "sam", groups=["default"]), driver.service(groups=["default"])
    assert driver.read(jobs.show, sam, "report")[0].job.rules.params[0].choices == ("private",)
    assert driver.read(jobs.show_granted, token, "report").job.rules.params[0].choices == ()


def test_the_service_door_shows_them_only_while_their_job_shares_its_output(driver):
    driver.apply(definition(params=(HOST,)))
    token = driver.service(jobs=["report"])

    def shown():
        [listed] = driver.read(jobs.page, token, Paging(1, 10)).records
        [tool], _ = driver.read(jobs.startable, token, Paging(1, 10))
        assert listed.job == tool == driver.read(jobs.show_granted, token, "report").job
        return schemas.job_tool(tool)["inputSchema"]["properties"]["host"].get("enum")

    driver.job("list.hosts")
    lists(driver, ["private"])
    assert shown() is None
    assert driver.trigger(token, host="private").execution.status is Status.ACCEPTED
    driver.job("list.hosts", share_output=True)
    assert shown() is None
    lists(driver, ["public"])
    assert shown() == ["public"]
    driver.job("list.hosts")
    assert shown() is None


def test_a_person_sees_them_only_with_a_grant_on_their_job_or_while_that_shares(driver):
    driver.apply(definition(params=(HOST, Param("mode", choices=("full",)))))
    narrow = person(driver, "pat", jobs=["report"])

    def shown(caller):
        host, mode = driver.read(jobs.show, caller, "report")[0].job.rules.params
        assert mode.choices == ("full",)
        return host.choices, host.choices_from

    driver.job("list.hosts")
    lists(driver, ["private"])
    assert shown(person(driver, "sam", jobs=["report", "list.hosts"])) == (("private",), HOSTS)
    assert shown(narrow) == ((), None)
    assert driver.run(by=narrow, host="private").status is Status.ACCEPTED
    driver.job("list.hosts", share_output=True)
    lists(driver, ["public"])
    assert shown(narrow) == (("public",), None)


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        (
            "http://h/a/{id}.json?q={id}",
            "a/b &日",
            "http://h/a/a%2Fb%20%26%E6%97%A5.json?q=a%2Fb%20%26%E6%97%A5",
        ),
        ("http://{id}:{id}@{id}/{other}/{{id}}#{id}", 7, "http://{id}:{id}@{id}/{other}/{7}#{id}"),
        ("http://h?q={id}&r={unsent}", "{unsent}", "http://h?q=%7Bunsent%7D&r="),
        ("http://h//../{id}", "%2e%2e", "http://h//../%252e%252e"),
    ],
)
def test_only_declared_names_in_the_path_and_query_are_replaced(template, value, expected):
    assert urls.filled(Secret(template), ["id", "unsent"], {"id": value}).value == expected


def test_a_value_that_would_change_the_path_is_refused_at_the_start(driver):
    url = Secret("http://127.0.0.1:1/orders/{id}/.{suffix}")
    params = Param("id"), Param("suffix", default="x", secret=False), Param("key", secret=True)
    driver.job(target=Http(url), params=params)
    wrong = [{"id": each} for each in ("", ".", "..", "a/../b", "..\\b")]
    for values in *wrong, {}, {"id": "1", "suffix": "."}, {"id": "..", "key": "a-long-secret"}:
        with pytest.raises(InvalidParams, match="part of a URL's path"):
            driver.run(**values)
    assert driver.executions() == []


def test_from_a_file_and_from_python(gate, tmp_path):
    @gate.job
    def orders():
        return {"ids": ["a b", "c"]}

    @gate.job
    def refund(order: Annotated[str, ChoicesFrom("jobs.orders.ids")]):
        return order

    with gate.testing(tmp_path) as sandbox, Receiver() as receiver:
        (tmp_path / "jobs.toml").write_text(f"""
            [jobs.show]
            http = {{ url = "{receiver.url.rstrip("/")}/orders/{{id}}", method = "GET" }}
            params.id.choices.from = "jobs.orders.ids"
            params.format.default = "csv"
        """)
        gate.jobs.apply(tmp_path / "jobs.toml")
        gate.trigger("orders")
        sandbox.run()
        for name in "refund", "show":
            param = gate.jobs.show(name).params[0]
            assert (param.choices, param.choices_from) == (["a b", "c"], "jobs.orders.ids")
        gate.trigger("show", params={"id": "a b"})
        sandbox.run()
    assert [each.path for each in receiver.requests] == ["/orders/a%20b?format=csv"]
