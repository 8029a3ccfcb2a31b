"""Pools, labels, later starts and backfills, by command."""

import pytest

from oncegate.domain.values import replace
from oncegate.entrypoints.store_source import StoreSource
from oncegate.usecases.workers import workers
from tests.support.driver import Driver

JOBS = """
[pools]
db = 1
[jobs.dump]
command = "true"
schedule = "@daily"
pool = "db"
runs_on = "db-host"
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "jobs.toml").write_text(JOBS)
    return path


def words(text):
    return [line.split() for line in text.splitlines()]


def test_a_backfill_fills_a_pool_and_is_cancelled(cli, file):
    assert "+ pool db: created" in cli.text("jobs", "apply", file)
    assert "Slots: 3 started." in cli("jobs", "backfill", "dump", "--since", "3d").err
    assert words(cli.text("pools", "list"))[1] == ["db", "1", "0", "3", "jobs.toml"]
    assert [row[-1] for row in words(cli.text("executions", "list"))[1:]] == [
        *["pool"] * 2,
        "worker",
    ]
    assert [each["waitingReason"] for each in cli.json("executions", "list")[1:]] == [
        "It waits for a free slot in the pool 'db'.",
        "It waits for a free worker that is labelled 'db-host'.",
    ]
    assert "still wait, and will run: 3." in cli("jobs", "disable", "dump").err
    for incomplete in (), ("--waiting",), ("--job", "dump"), ("0a1b2c3d", "--waiting"):
        assert cli("executions", "cancel", *incomplete).status == 2
    assert cli.json("executions", "cancel", "--job", "dump", "--waiting") == {"cancelled": 3}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("db = 0", "'pools.db': A pool's size must be from 1 to 10,000."),
        ("db = 1.5", "'pools.db': The value must be a whole number."),
        ('"a b" = 1', "with no space"),
        ("\n".join(f"p{n} = 1" for n in range(101)), "at most 100 pools"),
    ],
    ids=["zero", "fraction", "name", "many"],
)
def test_check_names_a_wrong_pool(cli, file, line, cause):
    file.write_text(JOBS.replace("db = 1", line))
    assert cause in cli("jobs", "check", file).refused()


def test_check_remarks_on_a_pool_that_the_file_lacks(cli, file):
    assert cli("jobs", "check", file).err == ""
    file.write_text(JOBS.replace("db = 1", ""))
    assert "does not define the pool 'db'" in cli("jobs", "check", file).err


def test_run_later(cli, file):
    cli.text("jobs", "apply", file)
    run = "jobs", "run", "dump", "--key", "dump-0001"
    started = cli.json(*run, "--delay", "10m")
    assert started["waitingFor"] == "time"
    assert cli.json(*run, "--delay", "600s") == started
    assert "is not a time" in cli(*run, "--at", "10m").refused()


@pytest.mark.parametrize("gate_settings", [{"labels": "eu, db-host"}])
def test_workers_are_listed_with_the_load_of_the_callers_tenant(cli, file, runtime):
    assert "No worker is alive" in cli("workers", "list").err
    cli.text("jobs", "apply", file)
    driver, claimant = Driver(runtime), replace(StoreSource(runtime).claimant(), name="worker-1")
    driver.write(workers.report, claimant, "1.2", 8)
    driver.run("dump")
    driver.claim(labels=claimant.labels)
    [worker] = cli.json("workers", "list")
    assert (worker["labels"], worker["version"], worker["running"]) == (["db-host", "eu"], "1.2", 1)
    assert cli.json("--tenant", "other", "workers", "list") == [worker | {"running": 0}]


def test_a_label_that_cannot_work_is_refused(cli):
    assert "with no space" in cli("worker", "--label", "db host").refused()
    assert cli("serve", "--no-worker", "--label", "eu").status == 2
