"""The Overview as a page, and in the API."""

from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.receivers import AlertReceiver
from oncegate.domain.jobs.targets import SecretEnv
from oncegate.domain.runs.executions import Status
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.upkeep import monitoring
from tests.support.driver import Driver, Notifier, definition
from tests.support.flows import flow, step, work


def test_it_is_calm_until_something_is_wrong_and_then_links_to_it(ada, gate, http, runtime):
    assert "Everything is all right" in ada.get("/tasks/overview").text()
    assert http.get("/api/v1/admin/status").json()["data"]["ok"] is True

    driver = Driver(runtime)
    failed = driver.finish(driver.running(), Status.FAILED)
    gate.tokens.create("erp", scopes="jobs:read", groups="ops", expires="5d")
    page = ada.get("/tasks/overview")
    assert "Everything is all right" not in page.text()
    assert "Its last run failed." in page.text()
    links = {f"/tasks/executions/{failed.id}", "/tasks/tokens?name=erp", "/tasks/jobs/report"}
    assert links <= set(page.addresses)
    assert (
        "最近一次运行失败。" in http.get("/tasks/overview", headers={"Accept-Language": "zh"}).text
    )

    found = http.get("/api/v1/admin/status").json()["data"]
    assert found["ok"] is False
    assert [(each["kind"], each["executionId"]) for each in found["concerns"]] == [
        ("failing", failed.id),
        ("expiring", None),
    ]


def test_every_link_leads_to_a_page(ada, gate, runtime):
    """The subject of a concern may be a hook, or a receiver that is read from a variable."""
    gate.hooks.create("shop", provider="github")
    hook = gate.hooks.rotate("shop", overlap="1h")
    driver, own = Driver(runtime), [AlertReceiver(SecretEnv("OPS_URL"))]
    monitoring.check_disk(runtime.store, own, "app-1", 0)
    [taken] = driver.write(deliveries.take_due, 9, (), own)
    deliveries.deliver(runtime.store, Notifier("It answered 500."), *taken)
    page = ada.get("/tasks/overview")
    assert "Sending to $OPS_URL failed" in page.text()
    assert f"/tasks/hooks/{hook.id}" in page.addresses
    links = [each["href"] for each in page.all(tag="a") if each.get("href", "#")[0] != "#"]
    assert [link for link in links if ada.get(link).status != 200] == []


def test_past_ten_failing_jobs_it_links_to_all_of_them(ada, runtime):
    driver, names = Driver(runtime), [f"job-{n}" for n in range(11)]
    driver.apply(*map(definition, names), source="many.toml")
    for name in names:
        driver.finish(driver.running(name), Status.FAILED)
    rest = ada.get(ada.get("/tasks/overview").one(**{"class": "rest"})["href"])
    assert [each["text"].strip() for each in rest.all(**{"class": "lead"})] == sorted(names)


def test_a_failed_step_names_its_workflow_and_a_request_does_not_look_running(ada, runtime):
    driver, asking = Driver(runtime), definition("asking", approval=Approval(("ada",)))
    driver.apply(definition("task"), flow("flow", {"a": step()}), asking, source="flows.toml")
    driver.run("flow")
    work(driver, failing={"a"})
    driver.run("asking")
    page = ada.get("/tasks/overview")
    assert "task In the workflow flow Its last run failed." in page.text()
    assert "Waits for you" in page.text()
    assert "is-RUNNING" not in page.html


def test_the_workers_page_shows_what_fills_a_pool_and_what_no_worker_can_run(ada, apply, runtime):
    apply("""
        pools.db = 3
        jobs.dump = { command = "true", pool = "db" }
        jobs.train = { command = "true", runs_on = "gpu" }
    """)
    driver = Driver(runtime)
    driver.running("dump")
    driver.running("dump")
    driver.run("train")
    page = ada.get("/tasks/workers")
    assert page.text(href="/tasks/executions?job=dump&status=RUNNING") == "dump × 2"
    assert page.text(id="unserved").endswith("train gpu")
