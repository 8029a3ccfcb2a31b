"""Alerts as an operator meets them: the manual's job file, real workers and a real mail server."""

import json
import sys

import pytest

from oncegate import Gate
from oncegate.domain.errors import Invalid, Misconfigured
from oncegate.entrypoints.worker import Worker
from tests.support.chats import mail_server
from tests.support.docs import block
from tests.support.processes import run, worker
from tests.support.receiver import HANG, Receiver, StoredResponse
from tests.support.waiting import eventually
from tests.support.working import ended, sql, working


def chat(receiver):
    return receiver.url.replace("http", "json") + "/hush"


def test_the_manuals_job_alerts_by_mail_and_chat(home, tmp_path):
    (tmp_path / "jobs.toml").write_text(block("alerts.md", "jobs.toml"))
    (script := tmp_path / "backup.sh").write_text('#!/bin/sh\necho "no login $PGPASSWORD"; exit 3')
    script.chmod(0o700)
    with mail_server() as mailbox, Receiver() as receiver, Gate.open(home) as gate:
        env = {
            "SLACK_URL": chat(receiver),
            "MAIL_URL": mailbox.url,
            "DB_PASSWORD": "correct-horse",
            "ONCEGATE_PUBLIC_URL": "https://gate.invalid",
        }
        run(home, "jobs", "apply", tmp_path / "jobs.toml", env=env)
        with worker(home, env=env) as process:
            failed = ended(gate, gate.trigger("backup"))
            [mail], [request] = eventually(lambda: mailbox.mails, 90), receiver.wait_for(1, 90)
    text = mail.get_body(("plain",)).get_content()
    assert mail["Subject"] == request.json()["title"] == "backup failed"
    assert "no login ***" in text
    assert "Reason: The command exited with code 3." in request.json()["message"]
    assert "no login" not in request.json()["message"]
    assert f"https://gate.invalid/tasks/executions/{failed.id}" in request.json()["message"]
    assert "hush" not in process.log


def test_a_worker_that_is_killed_while_it_sends_loses_no_alert(home, tmp_path):
    with Receiver(HANG, 200) as receiver, Gate.open(home) as gate:
        (tmp_path / "jobs.toml").write_text(
            f'jobs.a = {{ command = "exit 1", notify = {{ to = "{chat(receiver)}" }} }}'
        )
        gate.jobs.apply(tmp_path / "jobs.toml")
        with worker(home) as first:
            execution = gate.trigger("a")
            receiver.wait_for(1, 90)
            first.kill()
        sql(home / "oncegate.db", "UPDATE deliveries SET due_at = due_at - 30000")  # 30 s pass
        with working(gate):
            eventually(lambda: gate.executions.show(execution.id).deliveries[0].delivered_at, 90)
        shown = gate.executions.show(execution.id), gate.jobs.show("a"), *gate.audit.list()
    assert [request.json()["title"] for request in receiver.requests] == ["a failed"] * 2
    assert "hush" not in "".join(view.model_dump_json() for view in shown) + first.log
    assert not any(b"hush" in file.read_bytes() for file in home.glob("oncegate.db*"))


def test_a_worker_that_is_killed_while_it_sends_a_digest_loses_none_of_it(home, tmp_path):
    with Receiver(HANG, 200) as receiver, Gate.open(home) as gate:
        notify = f'notify = {{ to = "{chat(receiver)}", on = ["cancelled"] }}'
        jobs = (f"jobs.{name} = {{ device = true, {notify} }}" for name in "abcde")
        (tmp_path / "jobs.toml").write_text("\n".join(jobs))
        gate.jobs.apply(tmp_path / "jobs.toml")
        for name in "abcde":
            gate.executions.cancel(gate.trigger(name).id)
        with worker(home) as first:
            [cut_off] = receiver.wait_for(1, 90)
            first.kill()
            assert cut_off.over.wait(10)  # The send does not outlive its worker.
        sql(home / "oncegate.db", "UPDATE deliveries SET due_at = due_at - 30000")  # 30 s pass
        with working(gate):
            digest = receiver.wait_for(2, 90)[1].json()
    assert digest["title"] == "5 alerts: 5 cancelled"
    assert all(f"{name} was cancelled" in digest["message"] for name in "abcde")


def test_the_command_sends_now_what_waits_for_hours(home, tmp_path):
    busy = StoredResponse(503, headers={"Retry-After": "7200"})
    with Receiver(busy, 200) as receiver, Gate.open(home) as gate:
        hook = f'{{ url = "{receiver.url}", secret_env = "K" }}'
        (tmp_path / "jobs.toml").write_text(f'jobs.a = {{ command = "true", notify = {hook} }}')
        gate.jobs.apply(tmp_path / "jobs.toml")
        with worker(home, env={"K": "whsec_" + "A" * 32}):
            execution = ended(gate, gate.trigger("a"))
            eventually(lambda: gate.executions.show(execution.id).deliveries[0].error, 90)
            done = run(home, "notify", "send-now", "a", "--json")
            receiver.wait_for(2)
    assert json.loads(done.stdout) == {"count": 1}


def test_a_jobs_own_text_is_sent_only_with_output_and_a_workflow_shows_its_step(home, tmp_path):
    (tmp_path / "leaky_job.py").write_text("def run():\n    raise ValueError('--password sesame')")
    with Receiver() as plain, Receiver() as full, Gate.open(home) as gate:
        (tmp_path / "jobs.toml").write_text(f"""
            [jobs.dump]
            python = "leaky_job:run"
            notify = {{ to = "{chat(plain)}" }}
            [jobs.nightly]
            steps.save = {{ job = "dump" }}
            notify = {{ to = "{chat(full)}", output = true }}
        """)
        gate.jobs.apply(tmp_path / "jobs.toml")
        with working(gate):
            gate.trigger("nightly")
            brief, whole = (each.wait_for(1, 90)[0].json()["message"] for each in (plain, full))
    assert "Reason: ValueError" in brief.splitlines()
    assert "sesame" not in brief
    assert "The output of step save ends with:" in whole
    assert whole.endswith("ValueError: --password sesame")


def test_notify_test_says_what_became_of_each_receiver(home, tmp_path):
    with Receiver() as receiver:
        (tmp_path / "jobs.toml").write_text(f"""
            [jobs.a]
            command = "true"
            notify = [
                {{ to = "{chat(receiver)}" }},
                {{ url = "{receiver.url}", secret_env = "HOOK_SECRET" }},
                {{ to = {{ secret_env = "UNSET_URL" }} }},
            ]
        """)
        with Gate.open(home) as gate:
            gate.jobs.apply(tmp_path / "jobs.toml")
        env = {"HOOK_SECRET": "whsec_" + "A" * 32}
        done = run(home, "notify", "test", "a", "--json", env=env, check=False)
    assert done.returncode == 1
    assert [(each["delivered"], each["answer"]) for each in json.loads(done.stdout)] == [
        (True, "json:// accepted it."),
        (True, f"{receiver.url} answered 200."),
        (False, "The worker's environment has no variable UNSET_URL."),
    ]
    alert, event = (request.json() for request in receiver.requests)
    assert (alert["title"], event["type"]) == ("Test of the alerts of a", "job.test")


def test_a_worker_sends_its_heartbeat_and_the_gates_own_alerts(home, monkeypatch):
    with Receiver() as watcher, Receiver() as receiver:
        settings = block("alerts.md", "oncegate.toml")
        (home / "oncegate.toml").write_text(
            settings.replace("https://ping.example.com", watcher.url)
        )
        monkeypatch.setenv("OPS_URL", chat(receiver))
        with Gate.open(home) as gate:
            monkeypatch.setattr(gate._runtime.blobs, "free_space", lambda: 2**20)
            with working(gate):
                [ping], [alert] = watcher.wait_for(1), receiver.wait_for(1, 90)
    assert (ping.method, alert.json()["title"]) == ("GET", "A disk is nearly full")


@pytest.mark.parametrize(
    "given",
    [
        "json://a.invalid/x,y json://b.invalid",
        [{"to": "json://a.invalid"}, {"secret_file": "/run/secrets/url"}],
    ],
)
def test_the_setting_takes_several_receivers(home, given):
    with Gate.open(home, notify=given) as gate:
        assert len(gate._runtime.settings.notify) == 2


@pytest.mark.parametrize("setting", ["notify", "heartbeat_url"])
@pytest.mark.parametrize("given", ["hush", 5, {"secret_evn": "hush"}])
def test_a_wrong_setting_is_refused_without_being_repeated(home, setting, given):
    with pytest.raises(Misconfigured, match=setting) as refusal:
        Gate.open(home, **{setting: given})
    assert "hush" not in refusal.value.detail


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ('to = "ops@hush.invalid"', "Apprise URL"),
        ('to = "json://hush", url = "https://hush.invalid"', "not both"),
        ('to = "json://hush", on = ["mised"]', "missed"),
        ('url = "https://hush.invalid", secret_env = "A", output = true', "no such key"),
    ],
)
def test_a_wrong_receiver_is_refused_without_being_repeated(apply, entry, words):
    with pytest.raises(Invalid, match=words) as refusal:
        apply(f'jobs.a = {{ command = "true", notify = [{{ {entry} }}] }}')
    assert "hush" not in refusal.value.detail


def test_without_the_extra_a_worker_with_receivers_does_not_start(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with (
        Gate.open(home, notify="json://a.invalid") as gate,
        pytest.raises(Misconfigured, match=r"oncegate\[alerts\]"),
    ):
        Worker(gate._runtime)


def test_apply_refuses_alerts_without_the_extra_and_remarks_on_a_missing_secret(apply, monkeypatch):
    jobs = 'jobs.a = { command = "true", notify = [%s] }'
    [change] = apply(jobs % '{ url = "https://hooks.invalid", secret_env = "UNSET_KEY" }')
    assert change.remarks == ["The worker's environment has no variable UNSET_KEY."]
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(Misconfigured, match=r"oncegate\[alerts\]"):
        apply(jobs % '{ to = "json://a.invalid" }')
