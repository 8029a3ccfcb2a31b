"""What an execution left behind: evidence, output and deliveries."""

import re
from datetime import timedelta

import pytest

from oncegate.domain.alerts.deliveries import SendResult
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.console.executions import MOST_LINES
from oncegate.usecases.alerts import deliveries
from tests.support.driver import Driver, Notifier
from tests.support.logins import device_headers
from tests.support.pages import Visitor
from tests.support.working import sql


@pytest.fixture
def driver(runtime):
    return Driver(runtime)


@pytest.fixture
def retried(driver, clock):
    """Run a job whose attempts print these. The last attempt is left running."""

    def retried(*printed, **rules):
        driver.job(retries=len(printed), **rules)
        running = driver.running()
        for each in printed[:-1]:
            driver.tell(running, Outcome(Status.FAILED), printed=each)
            clock.advance("1h")
            [running] = driver.claim()
        return driver.tell(running, printed=printed[-1])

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
    assert page.text(id="evidence").count("This file is missing") == 1
    alone = ada.get(f"/tasks/evidence/{photo['id']}")
    assert ("This file is missing" in alone.text(), source in alone.addresses) == (True, False)
    assert "restore it from a backup" in http.get(source).text


def test_each_attempt_gets_its_divider_once_on_a_live_page(gate, http, driver, retried):
    running = retried(b"one\xe4", b"", b"")
    ada, address, seen = Visitor(gate, http), f"/tasks/executions/{running.id}", []
    for printed in b"", b"\xe4\xb8", b"\xad", b"", b"<b>":
        running = driver.tell(running, printed=printed)
        page = ada.get(address)
        seen.append(page.one(id="output")["text"])
        [address] = [each["data-poll"] for each in page.elements if "data-poll" in each]
    whole = ada.get(f"/tasks/executions/{running.id}").one(id="output")["text"]
    assert "".join(seen) == whole == "── Attempt 1 ──\none\ufffd\n── Attempt 3 ──\n中<b>"


def test_what_was_cut_is_marked_in_the_attempt_that_printed_it(driver, retried):
    parts = driver.detail(retried(b"a" * 500, b"b" * 50, b"c" * 500, output_limit=264)).parts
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


def test_a_failed_delivery_is_sent_again_once_as_the_same_event(gate, http, driver, runtime):
    driver.job(notify=[Webhook(Secret(f"https://{n}.invalid"), "HOOK_SECRET") for n in "ab"])
    ended = driver.finish(driver.running())
    heard, (dispatch, _) = driver.write(deliveries.take_due, 9)
    unheard = dispatch.first
    deliveries.deliver(runtime.store, Notifier(), *heard)
    tried = unheard.settle(SendResult(False, "It answered 502."), runtime.now())
    driver.write(lambda tx: tx.deliveries.save(tried.give_up(tried.error, tx.now)))

    address, ada = f"/tasks/executions/{ended.id}", Visitor(gate, http)
    assert f"{address}/redeliver" in ada.get(address).addresses
    assert [ada.post(f"{address}/redeliver").status for _ in range(2)] == [303, 303]
    assert [each.action for each in driver.events()].count("execution.redeliver") == 1
    [again] = driver.write(deliveries.take_due, 9)
    assert (again[0].first.id, again[0].payload) == (unheard.id, unheard.payload)
    deliveries.deliver(runtime.store, Notifier(), *again)
    page = ada.get(address)
    assert f"{address}/redeliver" not in page.addresses
    answers = [each["text"].split(" · ")[1] for each in page.all(**{"class": "try"})]
    assert sorted(answers) == ["It answered 200.", "It answered 200.", "It answered 502."]


def facts(page):
    shown = [each for each in page.elements if each["tag"] in ("dt", "dd")]
    texts = [" ".join(each["text"].split()) for each in shown]
    return dict(zip(texts[::2], texts[1::2], strict=True))


def test_a_retry_says_when_it_comes_and_both_durations_are_shown(gate, http, driver, clock):
    driver.job(retries=2, backoff=timedelta(minutes=10))
    running, ada = driver.running(), Visitor(gate, http)
    address = f"/tasks/executions/{running.id}"
    clock.advance("5s")
    waiting = driver.finish(running, Status.FAILED)
    assert ada.get(address).text(id="wait") == (
        f"It waits for its next attempt. Due: {waiting.due_at:%Y-%m-%d %H:%M:%S} UTC"
    )
    clock.advance("10m")
    [running] = driver.claim()
    clock.advance("7s")
    driver.finish(running, Status.FAILED)
    clock.advance("1m")
    ada.post(f"{address}/cancel")
    shown = facts(ada.get(address))
    assert (shown["Last attempt"], shown["Whole duration"]) == ("7 s", "11 min 12 s")
    assert shown["Cancelled by"] == "ada"


def test_it_says_why_a_run_waits_and_who_stopped_it(gate, http, driver, clock):
    driver.job(overlap=Overlap.QUEUE)
    running, ada = driver.running(), Visitor(gate, http)
    queued = ada.get(f"/tasks/executions/{driver.run().id}")
    assert queued.text(id="wait") == "It waits for an earlier run of the job to end."
    address = f"/tasks/executions/{running.id}"
    ada.post(f"{address}/cancel")
    assert "Cancelled by" not in facts(ada.get(address))
    clock.advance("3s")
    driver.finish(running, Status.CANCELLED)
    shown = facts(ada.get(address))
    assert (shown["Cancelled by"], shown["Duration"]) == ("ada", "3 s")
    assert "Whole duration" not in shown


def test_each_attempt_and_file_names_its_device(gate, http, apply, clock):
    apply("[jobs.scan]\ndevice = true\nretries = 1")
    execution, names = gate.trigger("scan").id, {}
    url = f"/api/v1/device/executions/{execution}"
    for attempt, (name, status) in enumerate([("<i>Till", "FAILED"), ("手机", "SUCCESS")], 1):
        issued = gate.devices.issue(name, jobs="scan")
        device, names[issued.id] = device_headers(issued), name
        http.post("/api/v1/device/claims", headers=device | {"Idempotency-Key": "claim-0001"})
        file = http.post(f"{url}/evidence", headers=device, files={"file": b"x"}).json()["data"]
        http.post(f"{url}/result", headers=device, json={"attempt": attempt, "status": status})
        clock.advance("1h")
    ada = Visitor(gate, http)
    page = ada.get(f"/tasks/executions/{execution}")
    assert facts(page)["Device"] == f"手机 {issued.id}"
    for part in "history", "evidence":
        assert re.search("<i>Till.*手机", page.text(id=part))
    assert "手机" in ada.get(f"/tasks/evidence/{file['id']}").text()
    assert gate.executions.show(execution).device_names == names


def test_the_broken_one_of_a_hosts_webhooks_is_named(gate, http, apply, driver, runtime):
    apply("""
        [jobs.report]
        command = ["true"]
        notify = [
            { url = "https://erp.invalid/private-a", secret_env = "KEY", name = "Orders" },
            { url = "https://erp.invalid/private-b", secret_env = "KEY", name = " <b>Stock " },
            { to = "json://chat.invalid" },
        ]
    """)
    ended = driver.finish(driver.running())
    for each in driver.write(deliveries.take_due, 9):
        error = "It answered 502." if each[0].first.position == 1 else None
        deliveries.deliver(runtime.store, Notifier(error), *each)
    driver.finish(driver.running())  # Its deliveries have not been tried.

    ada = Visitor(gate, http)
    job = ada.get("/tasks/jobs/report")
    shown = facts(job)
    assert shown["Orders"].startswith("https://erp.invalid Delivered")
    assert re.fullmatch(
        r"https://erp.invalid Failed .* 502\. See every try Send now", shown["<b>Stock"]
    )
    assert shown["Receiver 3"] == "json:// Nothing was sent in the latest runs."
    assert "private" not in job.html
    link = f"/tasks/executions/{ended.id}#deliveries"
    overview = ada.get("/tasks/overview")
    assert link in job.addresses & overview.addresses
    assert "Sending to <b>Stock failed: It answered 502." in overview.text()

    apply('[jobs.report]\ncommand = ["true"]')
    listed = ada.get(link).text(id="deliveries")
    assert re.search(r"^Webhooks and alerts .*Orders .* <b>Stock .* 502", listed)
    names = [each.name for each in gate.executions.show(ended.id).deliveries]
    assert names == ["Orders", "<b>Stock"]


@pytest.mark.parametrize(
    ("name", "refusal"), [("ops", "Two receivers"), (" ", "1 to 100"), ("a\\nb", "printable")]
)
def test_a_receivers_name_is_one_line_and_its_own(apply, name, refusal):
    both = f'{{ to = "json://a", name = "ops" }}, {{ to = "json://b", name = "{name}" }}'
    with pytest.raises(Invalid, match=refusal):
        apply(f'[jobs.report]\ncommand = ["true"]\nnotify = [{both}]')


def test_a_jobs_page_says_where_and_as_whom_it_runs(gate, http, apply):
    apply("""
        pools.db = 2
        jobs.dump = { command = "true", pool = "db", runs_on = "big", priority = 5, user = "bin" }
        jobs.plain.command = "true"
    """)
    ada = Visitor(gate, http)
    expected = {"Pool": "db", "Labels": "big", "Priority": "5", "Runs as": "bin"}
    assert expected.items() <= facts(ada.get("/tasks/jobs/dump")).items()
    assert not expected.keys() & facts(ada.get("/tasks/jobs/plain"))


def test_a_step_is_said_to_be_started_by_its_workflow(gate, http, apply):
    apply('jobs.part.command = "true"\njobs.whole.steps.one.job = "part"')
    whole = gate.trigger("whole").id
    ada, step = Visitor(gate, http), gate.executions.show(whole).steps[0].id
    assert facts(ada.get(f"/tasks/executions/{whole}"))["Trigger"].startswith("The library")
    assert facts(ada.get(f"/tasks/executions/{step}"))["Trigger"].startswith("A workflow")


def test_a_removed_job_is_not_linked(gate, http, driver):
    driver.job()
    address, ada = f"/tasks/executions/{driver.run().id}", Visitor(gate, http)
    assert "/tasks/jobs/report" in ada.get(address).addresses
    driver.apply(prune=True)
    assert "/tasks/jobs/report" not in ada.get(address).addresses


def test_disabling_says_that_waiting_runs_still_start(ada, driver):
    waiting = driver.run()
    page = ada.get(ada.post("/tasks/jobs/report/disable").headers["location"])
    assert "Runs that already wait will still start" in page.text(id="switched")
    assert waiting.id[-8:] in ada.get(page.one(tag="a", text="See the waiting runs")["href"]).text()
    assert [each.id for each in driver.claim()] == [waiting.id]
