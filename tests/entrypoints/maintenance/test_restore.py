"""What `db restore` carries over from the database that it replaces."""

import pytest

from oncegate.domain.runs.executions import Status
from oncegate.usecases.jobs import schedules
from tests.support.authenticator import Authenticator
from tests.support.driver import Driver
from tests.support.logins import PASSWORD, device_headers, new_admin, post_login
from tests.support.working import sql

JOBS = "defaults.command = 'true'\n[jobs]\n"
WORKFLOW = """
jobs.a.command = "true"
jobs.flow.steps = { one = { job = "a" }, two = { job = "a", after = ["one"] } }
"""


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup"


@pytest.fixture
def driver(runtime):
    return Driver(runtime)


@pytest.fixture
def restore(gate, backup):
    def restore(path=backup):
        done = gate.db.restore(path)
        assert gate.db.check().problems == []
        return done

    return restore


def names(listed):
    return [name.partition(" (")[0] for name in listed]


def token(gate, name):
    return gate.tokens.create(name, scopes=["jobs:read", "jobs:trigger"], jobs="a")


def works(http, issued):
    headers = {"Authorization": f"Bearer {issued.token}"}
    return http.get("/openapi/v1/jobs", headers=headers).status_code == 200


def statuses(gate, *executions):
    return [gate.executions.show(each.id).status for each in executions]


def ruin(gate, home, table):
    gate.close()
    path = home / "oncegate.db"
    [(page,)] = sql(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    [(size,)] = sql(path, "PRAGMA page_size")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def test_ended_access_stays_ended(gate, apply, driver, http, backup, restore):
    apply(JOBS + "a = {}\noff = {}")
    revoked, rotated, narrowed, same = (
        token(gate, name) for name in ("revoked", "rotated", "narrowed", "same")
    )
    foreign = driver.abroad.token("foreign").token
    for name in ("ada", "bob", "cy"):
        gate.users.create(name, role="admin", password=PASSWORD)
    stolen = gate.devices.issue("stolen")
    gate.db.backup(backup)
    gate.keys.rotate()
    gate.tokens.revoke(revoked.key_id)
    between = gate.tokens.rotate(rotated.key_id, overlap="1h")
    successor, later = gate.tokens.rotate(between.key_id), token(gate, "later")
    gate.tokens.update(narrowed.key_id, scopes="jobs:trigger")
    driver.abroad.revoke(foreign.key_id)
    gate.users.disable("ada")
    gate.users.set_password("bob", PASSWORD + "!")
    gate.devices.revoke(stolen.id)
    gate.jobs.disable("off")
    hashes = "SELECT name, password_hash, enabled FROM users ORDER BY name"

    done = restore()
    assert names(done.kept) == [
        "device stolen",
        "job off",
        *(f"token {name}" for name in ("foreign", "narrowed", "revoked", "rotated", "rotated")),
        "user ada",
        "user bob",
    ]
    assert (names(done.removed), done.undone) == (["token later"], [])
    assert done.warnings == ["Every session has ended."]
    assert not any(works(http, each) for each in (revoked, rotated, between, narrowed, later))
    assert (works(http, same), works(http, successor)) == (True, True)
    assert http.get("/api/v1/device/me", headers=device_headers(stolen)).status_code == 401
    assert sql(done.replaced.with_name("oncegate.db"), hashes) == sql(done.replaced, hashes)
    assert not gate.jobs.show("off").enabled
    actions = [each.action for each in gate.audit.list(limit=100)]
    assert actions.count("db.restore") == 1 + sum("tenant default" in each for each in done.kept)
    assert "user.disable" in actions


def test_a_second_factor_that_was_added_since_is_still_asked_for(
    gate, http, clock, backup, restore
):
    new_admin(gate, http)
    gate.db.backup(backup)
    gate.keys.rotate()
    app = Authenticator(http, clock)
    assert names(restore().kept) == ["second factor of ada", "user ada"]
    post_login(http)
    assert http.get("/api/v1/admin/me").status_code == 401
    clock.advance("1m")
    post_login(http, code=app.code())
    assert http.get("/api/v1/admin/me").status_code == 200


def test_a_workflow_goes_on_without_repeating_a_step(gate, apply, driver, backup, restore):
    apply(WORKFLOW)
    workflow = gate.trigger("flow")
    gate.db.backup(backup)
    driver.finish(driver.claim()[0])
    restore()
    [second] = driver.claim()
    driver.finish(second)
    assert (second.step, statuses(gate, workflow)) == ("two", ["SUCCESS"])


def test_a_slot_that_ran_since_is_known_and_is_not_run_again(
    gate, apply, runtime, driver, clock, backup, restore
):
    apply(JOBS + "hourly = { schedule = '@hourly', misfire = 'run-once' }")
    gate.db.backup(backup)
    clock.advance("1h")
    driver.write(schedules.fire_due, runtime.calendar)
    driver.finish(driver.claim()[0])
    restore()
    driver.write(schedules.fire_due, runtime.calendar)
    gate.jobs.backfill("hourly", since="30m")
    assert [each.status for each in driver.executions()] == [Status.SUCCESS]


def test_a_definition_goes_back_unless_access_to_the_job_has_changed(gate, apply, backup, restore):
    apply(JOBS + "edited = {}\nguarded = {}\ngone = {}")
    gate.db.backup(backup)
    apply(JOBS + "edited = { retries = 3 }\nguarded = { group = 'x' }\nnew = {}\nawaited = {}")
    gate.jobs.apply(backup.with_name("jobs.toml"), prune=True)
    delayed = gate.trigger("awaited", delay="1d")
    done = restore()
    assert (names(done.undone), names(done.removed)) == (["job edited"], ["job new"])
    assert names(done.kept) == ["job awaited", "job gone", "job guarded"]
    assert [job.job_name for job in gate.jobs.list()] == ["awaited", "edited", "guarded"]
    assert (gate.jobs.show("edited").retries, gate.jobs.show("guarded").job_group) == (0, "x")
    assert statuses(gate, delayed) == ["ACCEPTED"]


def test_inline_steps_go_back_with_their_workflow(gate, apply, driver, backup, restore):
    text = "[jobs]\nedited.steps.a.command = 'old'\nguarded.steps.a = { command = 'old' }\n"
    apply(text)
    gate.db.backup(backup)
    edited = text.replace("'old' }", "'new', approval.by = 'ada' }").replace("'old'", "'new'")
    apply(edited + "new.steps.a.command = 'new'")
    done = restore()
    assert (names(done.undone), names(done.removed)) == (["job edited"], ["job new"])
    assert names(done.kept) == ["job guarded"]
    gate.trigger("edited")
    gate.trigger("guarded")
    claimed = driver.check_in(free=2).claimed
    assert [each.definition.target.command for each in claimed] == ["old"]


def test_runs_go_on_from_where_they_were(gate, apply, driver, clock, backup, restore):
    gate.users.create("ada", role="admin", password=PASSWORD)
    apply(JOBS + "a = {}\nasks = { approval = { by = ['ada'] } }")
    far, cancelled = gate.trigger("a", delay="200d"), gate.trigger("a", delay="200d")
    asking, denied, running = gate.trigger("asks"), gate.trigger("asks"), driver.running("a")
    gate.db.backup(backup)
    gate.executions.cancel(cancelled.id)
    gate.executions.deny(denied.id)
    driver.finish(running, printed=b"done")
    keyed = gate.trigger("a", key="order-0001")
    driver.finish(driver.claim()[0])
    later, ready = gate.trigger("a", delay="100d"), gate.trigger("a")

    assert restore().lost == []
    assert statuses(gate, far, asking, later, ready) == ["ACCEPTED"] * 4
    assert statuses(gate, cancelled, denied, running) == ["CANCELLED", "CANCELLED", "SUCCESS"]
    assert gate.executions.output(running.id) == "done"
    assert gate.trigger("a", key="order-0001").id == keyed.id
    assert [each.id for each in driver.claim()] == [ready.id]


def test_purged_history_comes_back_and_does_not_run(gate, apply, driver, clock, backup, restore):
    apply(JOBS + "a = {}")
    old = driver.run("a", key="order-0001")
    driver.claim()
    driver.finish(driver.stored(old), printed=b"old")
    delayed = gate.trigger("a", delay="200d")
    gate.db.backup(backup)
    gate.executions.cancel(delayed.id)
    driver.write(lambda tx: tx.executions.remove([old.id, delayed.id]))
    again = gate.trigger("a", key="order-0001")

    assert restore().lost == [delayed.id]
    assert gate.executions.output(old.id) == "old"
    assert gate.trigger("a", key="order-0001").id == again.id != old.id


def test_without_the_database_only_runs_that_were_too_early_wait(
    gate, apply, driver, home, clock, backup, restore
):
    apply(
        JOBS + "a = {}\nflaky = { retries = 1, backoff = '1h' }\nhourly = { schedule = '@hourly' }"
    )
    retrying = driver.running("flaky")
    driver.finish(retrying, Status.FAILED)
    far, passed, ready = (gate.trigger("a", delay=delay) for delay in ("200d", "1m", None))
    gate.db.backup(backup)
    gate.close()
    (home / "oncegate.db").unlink()
    clock.advance("30m")
    done = restore()
    assert (done.lost, done.undone) == ([passed.id, ready.id], None)
    assert "no database here that can be read" in done.warnings[0]
    assert statuses(gate, far, retrying) == ["ACCEPTED"] * 2
    assert driver.claim() == []


@pytest.mark.parametrize("table", ["output", "audit", "tokens"])
def test_one_damaged_table_does_not_cost_the_others(gate, apply, home, backup, restore, table):
    apply(JOBS + "a = {}")
    leaked, stolen = token(gate, "leaked"), gate.devices.issue("stolen")
    far, cancelled, ready = (gate.trigger("a", delay=delay) for delay in ("9d", "9d", None))
    gate.db.backup(backup)
    gate.tokens.revoke(leaked.key_id)
    gate.devices.revoke(stolen.id)
    gate.executions.cancel(cancelled.id)
    ruin(gate, home, table)
    done = restore()
    assert names(done.kept) == ["device stolen", "token leaked"][: 1 if table == "tokens" else 2]
    assert ("tokens" in done.warnings[0], "damaged" in done.warnings[0]) == (
        table == "tokens",
        True,
    )
    assert statuses(gate, far, cancelled, ready) == ["ACCEPTED", "CANCELLED", "LOST"]


def test_an_older_database_does_not_undo_a_newer_backup(gate, apply, home, http, backup, restore):
    apply(JOBS + "a = {}")
    first, second = token(gate, "first"), token(gate, "second")
    ran = gate.trigger("a", delay="1d")
    monday = gate.db.backup(backup.with_name("monday")).path
    gate.tokens.revoke(first.key_id)
    gate.executions.cancel(ran.id)
    gate.db.backup(backup)
    gate.close()
    (home / "oncegate.db").unlink()
    restore(monday)
    gate.tokens.revoke(second.key_id)
    assert "is not a later state of this backup" in restore().warnings[0]
    assert (works(http, first), works(http, second)) == (False, False)
    assert statuses(gate, ran) == ["CANCELLED"]


def test_trying_one_backup_after_another_revives_nothing(gate, apply, http, backup, restore):
    apply(JOBS + "a = {}")
    monday = gate.db.backup(backup.with_name("monday")).path
    leaked, sound = token(gate, "leaked"), token(gate, "sound")
    gate.db.backup(backup)
    gate.tokens.revoke(leaked.key_id)
    restore(monday)
    assert "no record of token sound" in restore().warnings[0]
    assert (works(http, leaked), works(http, sound)) == (False, True)


def test_evidence_since_the_backup_keeps_its_device(gate, backup, restore, request):
    gate.db.backup(backup)
    request.getfixturevalue("attach")(b"a photo")
    done = restore()
    assert names(done.kept) == ["device camera"]
    assert sql(done.replaced.with_name("oncegate.db"), "SELECT count(*) FROM evidence") == [(1,)]


def test_a_rename_is_kept_with_its_grants_and_workflows(gate, apply, backup, restore):
    apply(WORKFLOW)
    gate.tokens.create("ci", scopes="jobs:trigger", jobs="a")
    gate.db.backup(backup)
    renamed = WORKFLOW.replace('"a"', '"b"').replace("jobs.a.", "jobs.b.")
    apply(renamed + 'jobs.b.renamed_from = "a"')
    restore()
    assert [each.job_name for each in gate.jobs.list()] == ["b", "flow"]
    assert gate.tokens.list()[0].jobs == ["b"]
    assert gate.jobs.show("flow").target["steps"]["one"]["job"] == "b"
