"""What an execution left behind: evidence, output and deliveries."""

import pytest

from oncegate.domain.deliveries import SendResult
from oncegate.domain.executions import Outcome, Status
from oncegate.domain.receivers import Webhook
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.console.output import MOST_LINES
from oncegate.usecases import deliveries
from tests.support.logins import device_headers
from tests.support.pages import Visitor
from tests.support.stage import Notifier, Stage
from tests.support.working import sql


@pytest.fixture
def stage(runtime):
    return Stage(runtime)


@pytest.fixture
def retried(stage, clock):
    """Run a job whose attempts print these. The last attempt is left running."""

    def retried(*printed, **rules):
        stage.job(retries=len(printed), **rules)
        running = stage.running()
        for each in printed[:-1]:
            stage.tell(running, Outcome(Status.FAILED), printed=each)
            clock.advance("1h")
            [running] = stage.claim()
        return stage.tell(running, printed=printed[-1])

    return retried


def test_evidence_is_shown_by_its_content_whatever_its_name(gate, http, apply, runtime):
    apply("[jobs.scan]\ndevice = true")
    device = device_headers(gate.devices.issue("phone", jobs="scan"))
    execution = gate.trigger("scan").id
    http.post("/api/v1/device/claims", headers=device | {"Idempotency-Key": "claim-0001"})
    url = f"/api/v1/device/executions/{execution}/evidence"
    photo, text = (
        http.post(url, headers=device, files={"file": file}).json()["data"]
        for file in (("photo.bin", b"RIFF1234WEBPVP8 "), ("notes.png", b"<svg></svg>"))
    )
    ada, source = Visitor(gate, http), f"/api/v1/admin/evidence/{photo['id']}"
    page = ada.get(f"/tasks/executions/{execution}")
    assert page.one(tag="img")["src"] == source
    assert {
        f"/tasks/evidence/{photo['id']}",
        f"/api/v1/admin/evidence/{text['id']}",
    } < page.addresses

    fitted, zoomed = (ada.get(f"/tasks/evidence/{photo['id']}", zoom=zoom) for zoom in (0, 1))
    assert fitted.one(tag="img")["src"] == source
    assert "zoomed" in zoomed.one(role="group")["class"]
    assert "zoomed" not in fitted.one(role="group")["class"]
    assert not ada.get(f"/tasks/evidence/{text['id']}").all(tag="img")

    runtime.blobs.remove(photo["sha256"])
    page = ada.get(f"/tasks/executions/{execution}")
    assert (page.status, page.all(tag="img")) == (200, [])


def test_each_attempt_gets_its_divider_once_on_a_live_page(gate, http, stage, retried):
    running = retried(b"one\xe4", b"", b"")
    ada, address, seen = Visitor(gate, http), f"/tasks/executions/{running.id}", []
    for printed in b"", b"\xe4\xb8", b"\xad", b"", b"<b>":
        running = stage.tell(running, printed=printed)
        page = ada.get(address)
        seen.append(page.one(id="output")["text"])
        [address] = [each["data-poll"] for each in page.elements if "data-poll" in each]
    whole = ada.get(f"/tasks/executions/{running.id}").one(id="output")["text"]
    assert "".join(seen) == whole == "── Attempt 1 ──\none\ufffd\n── Attempt 3 ──\n中<b>"


def test_what_was_cut_is_marked_in_the_attempt_that_printed_it(stage, retried):
    parts = stage.detail(retried(b"a" * 500, b"b" * 50, b"c" * 500, output_limit=264)).parts
    assert [(part.attempt, part.text) for part in parts] == [
        (1, "a" * 100 + "\n[... 400 bytes cut ...]\n"),
        (2, "\n[... 50 bytes cut ...]\n"),
        (3, "\n[... 400 bytes cut ...]\n" + "c" * 100),
    ]


def test_output_of_an_older_release_is_not_divided(gate, http, retried, database):
    running = retried(b"one\n", b"two\n")
    sql(database, "UPDATE executions SET events = replace(events, 'output_start', 'unknown')")
    assert Visitor(gate, http).get(f"/tasks/executions/{running.id}").text(id="output") == "one two"


def test_output_is_searched_by_line_and_downloaded_as_printed(gate, http, retried):
    printed = "ok\n\x1b[31mÜBER\x1b[0m.* <b>\n".encode(), b"x\n" * 600 + "über.*".encode() + b"\xff"
    address, ada = f"/tasks/executions/{retried(*printed).id}", Visitor(gate, http)
    assert {f"{address}/search", f"{address}/output"} < ada.get(address).addresses
    found = ada.get(f"{address}/search", q="Über.*")
    assert (
        found.text(id="matches") == "── Attempt 1 ── 2 ÜBER.* <b> ── Attempt 2 ── 601 über.*\ufffd"
    )
    assert not found.all(role="note")
    assert ada.get(f"{address}/search", q="31m").one(id="matches")["text"] == ""
    many = ada.get(f"{address}/search", q="x")
    assert len(many.all(**{"class": "line-number"})) == MOST_LINES
    assert "Only the first 500" in many.text(role="note")

    download = http.get(f"{address}/output")
    assert download.content == b"".join(printed)
    assert download.headers["content-disposition"].startswith("attachment;")


def test_a_failed_delivery_is_sent_again_once_as_the_same_event(gate, http, stage, runtime):
    stage.job(notify=[Webhook(Secret(f"https://{n}.invalid"), "HOOK_SECRET") for n in "ab"])
    ended = stage.finish(stage.running())
    heard, (unheard, _) = stage.write(deliveries.take_due, 9)
    deliveries.deliver(runtime.store, Notifier(), *heard)
    tried = unheard.settle(SendResult(False, "It answered 502."), runtime.now())
    stage.write(lambda tx: tx.deliveries.save(tried.give_up(tried.error, tx.now)))

    address, ada = f"/tasks/executions/{ended.id}", Visitor(gate, http)
    assert f"{address}/redeliver" in ada.get(address).addresses
    assert [ada.post(f"{address}/redeliver").status for _ in range(2)] == [303, 303]
    assert [each.action for each in stage.events()].count("execution.redeliver") == 1
    [again] = stage.write(deliveries.take_due, 9)
    assert (again[0].id, again[0].payload) == (unheard.id, unheard.payload)
    deliveries.deliver(runtime.store, Notifier(), *again)
    page = ada.get(address)
    assert f"{address}/redeliver" not in page.addresses
    answers = [each["text"].split(" · ")[1] for each in page.all(**{"class": "try"})]
    assert sorted(answers) == ["It answered 200.", "It answered 200.", "It answered 502."]
