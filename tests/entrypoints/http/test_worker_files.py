"""Files at the device door: what a worker may send and fetch, and what it may not."""

import secrets
from contextlib import ExitStack

import pytest

from oncegate.entrypoints.enrolled_workers import MOST_TRANSFERS
from oncegate.entrypoints.http.core.large_answers import BUDGET
from oncegate.entrypoints.shares import Shares
from oncegate.ports.worker_protocol import FILE_PATH, INPUT_PATH, INPUTS_PATH, OFFER_PATH
from tests.entrypoints.http.test_worker_protocol import SUCCESS, Caller, report
from tests.support.logins import device_headers

JOBS = """
    jobs.make = { command = "true", runs_on = "web" }
    jobs.other = { command = "true", runs_on = "web" }
    jobs.use = { command = "true", runs_on = "db" }
    [jobs.flow]
    steps.make = { job = "make" }
    steps.other = { job = "other", after = ["make"] }
    steps.use = { job = "use", after = ["other"], inputs = ["make"] }
"""
BYTES = {"Content-Type": "application/octet-stream"}


class Holder(Caller):
    def take(self):
        key = secrets.token_hex(16)
        [work] = self.check_in(free=1, key=key)["assignments"]
        assert self.check_in(free=1, key=key)["assignments"] == [work]  # as after a lost answer
        self.id = work["task"]["execution_id"]
        assert work["task"]["has_inputs"] == (work["task"]["job_name"] == "use")

    def end(self):
        self.check_in(report(self, outcome=SUCCESS))

    def ask(self, path, **fields):
        return self.post(path, **({"execution_id": self.id, "attempt": 1} | fields))

    def put(self, name="a", content=b"abc", **fields):
        offer = {"execution_id": self.id, "attempt": 1, "name": name, "size": len(content)} | fields
        return self.http.post(
            FILE_PATH, params=offer, content=content, headers=self.headers | BYTES
        )

    def get(self, step="make", name="a", index=None, **fields):
        file = {"step": step, "index": index, "name": name, "size": 3, "sha256": ""}
        return self.ask(INPUT_PATH, file=file, **fields)


@pytest.fixture
def web(gate, http, apply):
    apply(JOBS)
    gate.trigger("flow")
    (web := Holder(gate, http, "web-1", labels="web")).take()
    return web


@pytest.fixture
def db(gate, http, web):
    """It holds the last step, and each earlier step has left the file `a`."""
    web.put(), web.end(), web.take(), web.put(content=b"private"), web.end()
    (db := Holder(gate, http, "db-1", labels="db")).take()
    return db


def stored(gate, holder):
    return [(each.file_name, each.size) for each in gate.executions.files(holder.id)]


@pytest.mark.both_databases
def test_a_file_is_stored_once_however_often_it_is_sent(gate, web):
    assert web.ask(OFFER_PATH, name="a", size=3).status_code == 200
    assert [web.put().status_code for _ in range(2)] == [200, 200]
    assert web.put(content=b"other").status_code == 409
    assert stored(gate, web) == [("a", 3)]


def test_only_the_holder_sends_files_and_only_until_its_attempt_ends(gate, http, web):
    stranger = Holder(gate, http, "web-2", labels="web")
    stranger.id = web.id
    refused = [stranger.put(), stranger.ask(OFFER_PATH, name="a", size=3), web.put(attempt=2)]
    refused.append(web.put(execution_id="no such id"))
    web.end()
    assert {each.json()["message"] for each in (*refused, web.put())} == {"lease_lost"}
    assert stored(gate, web) == []


def test_other_devices_reach_no_file_route(gate, db):
    db.headers = device_headers(gate.devices.issue("till", groups="default"))
    answers = db.put(), db.get(), db.ask(INPUTS_PATH), db.ask(OFFER_PATH, name="a", size=3)
    assert {each.status_code for each in answers} == {403}


@pytest.mark.parametrize("gate_settings", [{"max_file_size": "1KiB"}])
def test_a_wrong_name_or_size_stores_nothing(gate, web, home):
    for name in "../a", "/etc/a", "..", "a\n", "a\0", "x" * 201, "":
        assert web.put(name).status_code == 400, name
    sizes = [web.put(size=size).status_code for size in (-1, 4, 2, 1025)]
    assert sizes == [400, 400, 413, 413]
    assert web.ask(OFFER_PATH, name="a", size=2**63 - 1).status_code == 413
    assert (stored(gate, web), [*home.glob("evidence/**/*.draft")]) == ([], [])


def test_an_attempt_has_at_most_its_number_of_files(web, monkeypatch):
    monkeypatch.setattr("oncegate.usecases.workers.files.MAX_FILES", 2)
    assert [web.put(name).status_code for name in "abca"] == [200, 200, 409, 200]


@pytest.mark.both_databases
def test_a_worker_reads_just_the_inputs_that_its_attempt_is_due(web, db):
    [listed] = db.ask(INPUTS_PATH).json()["data"]["files"]
    assert (listed["step"], listed["name"]) == ("make", "a")
    assert [db.get(offset=offset).content for offset in (0, 2, 3)] == [b"abc", b"c", b""]
    assert {db.get(offset=offset).status_code for offset in (-1, 4, 2**62)} == {400}
    undue = db.get("other"), db.get(name="b"), db.get(index=0), db.get(index=2**40)
    assert {each.json()["message"] for each in undue} == {"conflict"}
    web.id = db.id
    refused = [web.get(), web.ask(INPUTS_PATH), db.get(attempt=2)]
    db.end()
    assert {each.json()["message"] for each in (*refused, db.get())} == {"lease_lost"}


def test_a_worker_with_too_many_unread_answers_is_refused_a_large_one(db, monkeypatch):
    monkeypatch.setattr("oncegate.entrypoints.http.core.answers.LARGE", 100)
    assert db.ask(INPUTS_PATH).json()["data"]["steps"] == ["make"]
    monkeypatch.setattr(Shares, "has_room", lambda _, owner, most: most != BUDGET)
    assert db.ask(INPUTS_PATH).status_code == 503


def test_a_workers_transfers_hold_up_neither_its_check_ins_nor_another_worker(
    gate, runtime, web, db
):
    assert {db.get().status_code for _ in range(MOST_TRANSFERS + 1)} == {200}
    with ExitStack() as stack:
        for _ in range(MOST_TRANSFERS):
            stack.enter_context(runtime.enrolled_workers.transfer(db.device.id))
        assert [each.status_code for each in (db.get(), db.put(), web.put())] == [429, 429, 409]
        assert db.check_in(report(db))["acks"][0]["lease"]
