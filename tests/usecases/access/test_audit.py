from datetime import timedelta

import pytest

from oncegate.adapters.sql.repositories import audit as repository
from oncegate.domain import filters
from oncegate.domain.access.audit import AuditEvent
from oncegate.domain.jobs.changes import Effects
from oncegate.domain.paging import EVERYTHING, Paging
from oncegate.usecases.access import audit
from oncegate.usecases.jobs import definitions
from tests.support.driver import definition

pytestmark = pytest.mark.both_databases


def search(driver, by=None, **where):
    found = driver.read(audit.page, by or driver.local_caller, EVERYTHING, filters.Audit(**where))
    return found.records


def test_an_event_says_who_did_what_when_and_from_where(driver, clock):
    job = driver.job()
    driver.switch(False, by=driver.admin())
    change = {"enabled": True}, {"enabled": False}
    what = "job.disable", "admin:ada", "report", job.id
    assert search(driver)[0] == AuditEvent(
        "default", clock.now, *what, "192.0.2.7", "request-1", *change
    )
    assert search(driver.abroad) == []


def test_the_log_is_newest_first_and_can_be_narrowed(driver, clock):
    driver.job()
    service, admin = driver.service("ada"), driver.admin("ada")
    clock.advance("1h")
    driver.trigger(service)
    driver.run(by=admin)
    clock.advance("1h")
    driver.apply(prune=True)
    for narrowed, actors in [
        ({"since": clock.now}, ["olive"]),
        (
            {"since": clock.now - timedelta(hours=1), "until": clock.now},
            ["admin:ada", "service:ada"],
        ),
        ({"actor": "ada"}, ["admin:ada", "service:ada"]),
        ({"actor": "service:ada"}, ["service:ada"]),
        ({"job": "report"}, ["olive", "admin:ada", "service:ada", "olive"]),
    ]:
        assert [event.actor for event in search(driver, **narrowed)] == actors


@pytest.mark.parametrize(("can", "shown"), [(["tokens:read"], True), (["tokens:create"], False)])
def test_the_log_is_no_way_around_the_permission_to_read_tokens(driver, can, shown):
    admin = driver.admin(can=can)
    driver.revoke(driver.token().token.key_id)
    revoked, _, user = search(driver, by=admin)
    assert (revoked.action, bool(revoked.before), bool(revoked.after)) == (
        "token.revoke",
        shown,
        shown,
    )
    assert user.after["role"] == "admin"


@pytest.mark.parametrize("wanted", [{"actor": "OLIVE"}, {"job": "report"}])
def test_a_search_by_actor_or_job_goes_in_stages(driver, gate, clock, monkeypatch, wanted):
    monkeypatch.setattr(repository, "STAGE", 2)
    driver.job()
    times = [clock.now]
    for _ in range(4):
        clock.advance("1m")
        driver.run()
        times.insert(0, clock.now)

    def stage_of(after, counted=0, **where):
        paging = Paging(count_limit=counted, after=after)
        found = driver.read(audit.page, driver.local_caller, paging, filters.Audit(**where))
        return [event.time for event in found.records], found.next

    first, stop = stage_of(None, **wanted)
    assert (first, stage_of(stop, **wanted)) == (times[:3], (times[3:], None))
    first, stop = stage_of(None, **wanted, sort="oldest")
    assert (first + stage_of(stop, **wanted, sort="oldest")[0]) == times[::-1]
    assert stage_of(None) == stage_of(None, counted=None, **wanted) == (times, None)
    assert [event.time for event in gate.audit.list(**wanted)] == times


def test_a_trusts_terms_are_hidden_like_a_tokens(driver, gate):
    admin, claims = driver.admin(), {"sub": "me"}
    gate.trusts.create("ci", issuer="http://127.0.0.1:1", claims=claims, scopes="metrics:read")
    event = search(driver, by=admin)[0]
    assert (event.action, event.after) == ("trust.create", None)


def test_the_log_is_narrowed_to_a_target_by_the_name_that_it_shows(driver):
    driver.job()
    device, _ = driver.device()
    assert [event.target for event in search(driver, target="till")] == [device.id]


def test_who_gains_or_loses_a_job_is_shown_only_to_a_reader_of_tokens(driver):
    def apply(*jobs, **effects):
        plan = "jobs.toml", jobs, True, {"report": Effects(**effects)}
        driver.write(definitions.apply, driver.local_caller, driver.runtime.calendar, *plan)

    apply(definition(), gains=("token ci",))
    apply(losses=("token ci",))
    pruned, created = search(driver, by=driver.admin("ada", can=["tokens:read"]), job="report")
    assert (created.after["gains"], pruned.after) == (["token ci"], {"losses": ["token ci"]})
    pruned, created = search(driver, by=driver.admin("bo"), job="report")
    assert created.after == {"source": "jobs.toml", "group": "default", "schedule": None}
    assert pruned.after is None
