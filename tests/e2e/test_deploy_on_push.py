"""The job of deploy-on-push.md, with real git, and pushes as each sender reports them."""

import subprocess
from datetime import UTC, datetime
from functools import partial

import httpx2

from oncegate import Gate
from tests.support import docs, processes
from tests.support.receiver import Receiver
from tests.support.senders import Sender

PAGE, NO_COMMIT = "deploy-on-push.md", "0" * 40


def push(provider, before, after, ref="refs/heads/main"):
    """Only GitHub has `deleted`. GitLab's body is from its lib/gitlab/data_builder/push.rb.

    Gitea 1.25 sends no push for a deleted branch, but the job must ignore one all the same.
    """
    body, deleted = {"ref": ref, "before": before, "after": after}, after == NO_COMMIT
    if provider == "github":
        return body | {"deleted": deleted}
    if provider == "gitea":
        return body | {"total_commits": int(not deleted)}
    return body | {"object_kind": "push", "checkout_sha": None if deleted else after}


def test_each_senders_pushes_end_on_the_newest_commit_in_any_order(home, tmp_path):
    def shell(script):
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, check=True)
        return done.stdout.decode().strip()

    def commit():
        author = "-c user.name=Ada -c user.email=ada@example.com"
        return shell(f"cd shop; git {author} commit -q --allow-empty -m Change; git rev-parse HEAD")

    def deployed(answer):
        [execution_id] = answer.json()["data"]["executionIds"]
        assert gate.executions.wait(execution_id, timeout=60).status == "SUCCESS"
        return gate.executions.output(execution_id).strip()

    shell(next(docs.blocks(PAGE)).text)
    (tmp_path / "jobs.toml").write_text(docs.block(PAGE, "jobs.toml"))
    with (
        processes.serve(home) as server,
        Gate.open(home, worker=False) as gate,
        httpx2.Client(base_url=server.url, trust_env=False) as http,
    ):
        gate.jobs.apply(tmp_path / "jobs.toml")
        for provider in "github", "gitea", "gitlab", "gitlab-token":
            hook = gate.hooks.create("shop", provider=provider)
            sender, body = Sender(http, hook, partial(datetime.now, UTC)), partial(push, provider)
            base, older, newer = commit(), commit(), commit()
            assert deployed(sender.post(body(older, newer))) == f"deploying {newer}"
            assert deployed(sender.post(body(base, older))) == f"deploying {newer}"
            assert sender.outcome(body(base, older)) == "repeat"
            assert sender.outcome(body(newer, NO_COMMIT)) == "unmatched"
            assert sender.outcome(body(base, newer, "refs/heads/topic")) == "unmatched"
            gate.hooks.revoke("shop")


def test_the_job_reports_its_status_on_the_commit(gate, tmp_path, monkeypatch):
    def deploy(script):
        (tmp_path / "shop/deploy.sh").write_text(script)
        author = "-c user.name=Ada -c user.email=ada@example.com"
        shell(f"git -C shop {author} commit -qam Change")
        execution = gate.trigger("deploy")
        sandbox.run()
        return gate.executions.show(execution.id)

    def shell(script):
        return subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True).strip()

    monkeypatch.setenv("STATUS_TOKEN", "test-only-token")
    monkeypatch.setenv("no_proxy", "*")
    shell(next(docs.blocks(PAGE)).text)
    (tmp_path / "with-status.sh").write_text(docs.block(PAGE, "with-status.sh"))
    job = docs.block(PAGE, "jobs.toml").replace("sh deploy", "sh ../with-status.sh sh deploy")
    with gate.testing(tmp_path) as sandbox:
        with Receiver() as sender:
            env = docs.block(PAGE, "status.toml").replace("https://api.github.com", sender.url)
            (tmp_path / "jobs.toml").write_text(job + env)
            gate.jobs.apply(tmp_path / "jobs.toml")
            assert deploy('test -z "$STATUS_TOKEN"').status == "SUCCESS"
            assert deploy("exit 3").exit_code == 3
            assert deploy("kill -TERM $PPID").status == "FAILED"
        commit = shell("git -C shop rev-parse HEAD")
        unreported = deploy("true")
    states = [each.json()["state"] for each in sender.requests]
    assert states == ["pending", "success", "pending", "failure", "pending", "failure"]
    assert sender.requests[-1].path == f"/repos/acme/shop/statuses/{commit}"
    assert sender.requests[-1].headers["Authorization"] == "Bearer test-only-token"
    assert unreported.status == "SUCCESS"
    assert "could not be reported" in unreported.output
