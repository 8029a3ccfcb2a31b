import os
import re
from datetime import timedelta

import pytest
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.totals import Figures
from oncegate.entrypoints.store_source import StoreSource
from oncegate.usecases.upkeep import retention
from tests.support.docs import PAGES
from tests.support.driver import Driver

JOBS = "GET /openapi/v1/jobs"

on_both_stores = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def driver(runtime):
    return Driver(runtime)


def bearer(driver, **spec):
    return {"Authorization": f"Bearer {driver.token(**spec).secret.value}"}


class Scrape:
    def __init__(self, http, driver):
        answer = http.get("/metrics", headers=bearer(driver, scopes=["metrics:read"], jobs=[]))
        assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        self.text = answer.text
        self.families = list(text_string_to_metric_families(answer.text))

    def __call__(self, name, **labels):
        return [
            sample.value
            for family in self.families
            for sample in family.samples
            if sample.name == f"oncegate_{name}" and labels.items() <= sample.labels.items()
        ]


def test_it_needs_its_scope(http, driver):
    assert http.get("/metrics").status_code == 401
    assert http.get("/metrics", headers=bearer(driver)).status_code == 403


def test_requests_and_refusals_are_counted(http, driver):
    reader, other = bearer(driver), bearer(driver, scopes=["jobs:trigger"])
    for headers in reader, reader, other:
        http.get("/openapi/v1/jobs", headers=headers)
    scrape = Scrape(http, driver)
    assert scrape("requests_total", route=JOBS, status="200", pid=str(os.getpid())) == [2]
    assert scrape("requests_total", route=JOBS, status="403") == [1]
    assert scrape("refusals_total") == scrape("refusals_total", code="insufficient_scope") == [1]
    buckets = scrape("request_duration_seconds_bucket", route=JOBS)
    assert buckets == sorted(buckets)
    assert scrape("request_duration_seconds_count", route=JOBS) == [buckets[-1]] == [3]
    assert scrape("request_duration_seconds_sum", route=JOBS) > [0]
    assert not [each for each in REGISTRY.collect() if each.name.startswith("oncegate")]


def test_no_caller_can_add_a_series(http, driver):
    headers = bearer(driver)
    for n in range(5):
        http.get(f"/openapi/v1/jobs/job{n}", headers=headers)
        http.request(f"VERB{n}", f"/nowhere/{n}")
    assert Scrape(http, driver)("refusals_total") == [5, 5]


def test_a_tenant_sees_only_its_own(http, driver):
    abroad = driver.abroad
    driver.job("ours")
    abroad.job("theirs")
    abroad.cancel(abroad.run("theirs"))
    http.get("/openapi/v1/jobs", headers=bearer(abroad))
    http.get("/openapi/v1/jobs", headers=bearer(abroad, scopes=["jobs:trigger"]))
    http.get("/openapi/v1/jobs")
    ours, theirs = Scrape(http, driver), Scrape(http, abroad)
    assert "theirs" not in ours.text
    assert "ours" not in theirs.text
    assert (ours("requests_total"), theirs("requests_total")) == ([], [1, 1])
    assert ours("refusals_total") == ours("refusals_total", code="invalid_token") == [1]
    assert theirs("refusals_total") == theirs("refusals_total", code="insufficient_scope") == [1]


@on_both_stores
def test_the_queue_has_a_depth_and_an_age(http, driver, clock):
    driver.job("idle")
    driver.job(overlap=Overlap.QUEUE)
    driver.running()
    for _ in range(2):
        clock.advance("4s")
        driver.run()
    clock.advance("3s")
    scrape = Scrape(http, driver)
    names = "queue_depth", "queue_age_seconds", "running", "running_age_seconds"
    assert [scrape(name, job_name="report") for name in names] == [[2], [7], [1], [11]]
    assert [scrape(name, job_name="idle") for name in names] == [[0]] * 4


def test_a_retry_that_is_not_due_has_not_waited_or_ended(http, driver):
    driver.job(retries=1, backoff=timedelta(minutes=1))
    driver.finish(driver.running(), Status.FAILED)
    scrape = Scrape(http, driver)
    assert (scrape("queue_depth"), scrape("queue_age_seconds")) == ([1], [0])
    assert scrape("executions_total") == [0] * 6
    assert scrape("last_success_timestamp_seconds") == [0]


@on_both_stores
def test_endings_outlive_the_executions(http, runtime, driver, clock):
    driver.job(overlap=Overlap.SKIP)
    for length in "2s", "3s":
        running = driver.running()
        driver.run()
        clock.advance(length)
        driver.finish(running)
    succeeded = clock.now.timestamp()
    clock.advance("1m")
    driver.finish(driver.running(), Status.FAILED)
    clock.advance("40d")
    retention.purge(runtime.store, runtime.blobs, runtime.policy)
    assert not driver.executions()

    scrape = Scrape(http, driver)
    counts = [scrape("executions_total", status=each) for each in ("SUCCESS", "SKIPPED", "FAILED")]
    assert counts == [[2], [2], [1]]
    assert scrape("success_duration_seconds_sum") == [5]
    assert scrape("success_duration_seconds_count") == [2]
    assert scrape("last_success_timestamp_seconds") == [succeeded]


def test_a_scrape_does_no_more_work_as_history_grows(driver):
    def steps(tx):
        taken = []
        tx.db.cursor.connection.set_progress_handler(lambda: taken.append(1), 1)
        assert tx.totals.ended("default")
        assert tx.totals.pending("default")
        tx.db.cursor.connection.set_progress_handler(None, 1)
        return len(taken)

    driver.job()
    driver.run()
    driver.cancel(driver.run())
    before = driver.read(steps)
    for _ in range(40):
        driver.cancel(driver.run())
    assert 0 < driver.read(steps) < before + 40


def test_the_manual_names_exactly_these_metrics(http, driver, runtime):
    StoreSource(runtime).executor()  # It adds its gauge.
    manual = re.findall(r"oncegate_\w+", PAGES["monitoring.md"].read_text("utf-8"))
    served = re.findall(r"# TYPE (\w+)", Scrape(http, driver).text)
    assert set(manual) == set(served)


def test_the_figures_of_the_process_are_shown_to_its_own_tenant(http, driver, runtime):
    runtime.metrics.gauge("spare_keys", "Keys that are spare.", lambda: 3)
    text = http.get("/metrics", headers=bearer(driver, scopes=["metrics:read"], jobs=[])).text
    assert f'oncegate_spare_keys{{pid="{os.getpid()}"}} 3.0' in text
    assert f'oncegate_log_lines_dropped_total{{pid="{os.getpid()}"}} 0.0' in text
    other, _ = runtime.metrics.render("other", Figures(runtime.now(), {}, [], []), operator=False)
    assert b"spare_keys" not in other
