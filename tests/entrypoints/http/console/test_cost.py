"""Pages cost no more as the lists behind them grow. Cost is counted in SQLite's own steps."""

import sqlite3
from contextlib import closing

import pytest

from oncegate.adapters.sql.repositories import audit

PAGES = [
    "",
    "/overview",
    "/jobs/report",
    "/jobs/deploy",
    "/executions",
    "/executions?status=FAILED",
    "/executions?status=ANY_FAILURE",
    "/executions?job=deploy",
    "/executions?job=deploy&status=CANCELLED",
    "/executions?job=report&status=CANCELLED",
    "/executions?job=report&status=FAILED",
    "/executions?job=report&status=RUNNING",
    "/audit",
    "/audit?actor=nobody",
    "/audit?job=deploy",
    "/audit?target=deploy",
    "/audit?action=job.create",
    "/audit?action=token",
]


@pytest.fixture(autouse=True)
def steps(monkeypatch):
    taken, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: taken.append(1), 100)
        return connection

    monkeypatch.setattr(sqlite3, "connect", counting)
    return taken


def repeat_last(database, table, times, **changes):
    with closing(sqlite3.connect(database)) as db, db:
        names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")][1:]
        values = ", ".join(changes.get(name, f'"{name}"') for name in names)
        db.execute(
            f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {times}) "
            f"INSERT INTO {table} SELECT NULL, {values} "
            f"FROM (SELECT * FROM {table} ORDER BY 1 DESC LIMIT 1), n"
        )


def test_ten_times_the_history_costs_no_more(ada, gate, database, steps, monkeypatch):
    monkeypatch.setattr(audit, "STAGE", 1000)
    gate.executions.cancel(gate.trigger("deploy", params={"version": "v1"}).id)
    gate.executions.cancel(gate.trigger("report").id)

    def cost(path):
        steps.clear()
        assert ada.get(f"/tasks{path}").status == 200
        return len(steps)

    costs = []
    for more in 2000, 18000:
        repeat_last(database, "executions", more, id="hex(randomblob(16))")
        repeat_last(database, "audit", more, time="time + i")
        costs.append({path: cost(path) for path in PAGES})
    assert costs[0]["/executions"] > 10
    assert [path for path in PAGES if costs[1][path] > costs[0][path] * 1.2 + 10] == []
    assert "1–25 of 1,000+" in ada.get("/tasks/executions").text()
    assert "1,026–1,050 of 1,050+" in ada.get("/tasks/executions", page=42).text()


def test_among_10000_jobs_any_is_found_and_granted_from_a_small_page(ada, gate, database):
    repeat_last(database, "jobs", 10_000, name="'job-' || i", job_group="'group ' || i")
    for path in "", "/executions", "/audit", "/guide", "/tokens/new":
        assert 0 < len(ada.get(f"/tasks{path}").html) < 80_000
    assert "/tasks/jobs/job-9999?back=name%3D9999" in ada.get("/tasks", name="9999").addresses
    assert ada.get("/tasks/tokens/new").one(name="more_jobs")
    more = {"more_jobs": "job-9999\r\njob-9998\r\n", "more_groups": "group 77\r\n\r\n"}
    ada.submit("/tasks/tokens/new", more, name="ci", scope="jobs:read")
    [token] = gate.tokens.list()
    assert (token.jobs, token.groups) == (["job-9998", "job-9999"], ["group 77"])


def test_the_overview_costs_no_more_among_10000_jobs(ada, database, steps):
    costs = []
    for name, more in ("few", 1000), ("many", 9000):
        repeat_last(database, "jobs", more, name=f"'{name}-' || i")
        steps.clear()
        assert ada.get("/tasks/overview").status == 200
        costs.append(len(steps))
    assert costs[1] <= costs[0] * 1.2 + 10
