"""The steps of pipeline-without-a-secret.md, with a real server and an issuer on loopback."""

import json
import shlex
import sqlite3
from contextlib import closing

import pytest
import yaml

from oncegate import Client, Invalid, Unauthenticated
from tests.support import docs, processes
from tests.support.commands import Commands
from tests.support.issuer import Issuer
from tests.support.waiting import free_port

PAGE = "pipeline-without-a-secret.md"
GITHUB = "https://token.actions.githubusercontent.com"
CLUSTER = "https://kubernetes.default.svc.cluster.local"


def test_the_three_platforms_start_a_job(home, apply, tmp_path, capsys, monkeypatch):
    apply('[jobs.deploy]\ncommand = "true"')
    cli, port = Commands(home, capsys, monkeypatch), free_port()
    url = f"http://127.0.0.1:{port}"
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ACTIONS_ID_TOKEN_REQUEST_URL", raising=False)

    def run(text, *more):
        lines = text.replace("\\\n", "").replace("https://gate.example.com", url).splitlines()
        return [cli.text(*shlex.split(line)[1:], *more) for line in lines]

    with (
        Issuer() as issuer,
        processes.serve(home, port=port, env={"ONCEGATE_PUBLIC_URL": url}),
    ):
        (tmp_path / "jwks.json").write_text(json.dumps(issuer.jwks))
        for platform in "github", "gitlab", "kubernetes":  # Pinned, so no real issuer is asked.
            run(docs.block(PAGE, platform), "--jwks", "jwks.json")
        with pytest.raises(Invalid, match="no ID token"):
            Client(url)

        issuer.github_claims = {"iss": GITHUB, "repository_id": "74", "ref": "refs/heads/main"}
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{issuer.url}/github?api-version=2.0")
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner")
        workflow = yaml.safe_load(docs.block(PAGE, "deploy.yml"))
        call = workflow["jobs"]["deploy"]["steps"][-1]["run"]
        run(call)

        with Client(url) as client:
            started = client.trigger("deploy")
            client.wait(started.id)
            assert issuer.requests == ["/github"] * 2
            with closing(sqlite3.connect(home / "oncegate.db", timeout=60)) as db, db:
                db.execute("UPDATE trust_tokens SET expires_at = 0")
            assert client.execution(started.id).status == "SUCCESS"
            assert issuer.requests == ["/github"] * 3
            run(docs.block(PAGE, "revoke"))
            with pytest.raises(Unauthenticated, match="refused the ID token"):
                client.trigger("deploy")

        pod = issuer.token(iss=CLUSTER, aud=[url], sub="system:serviceaccount:shop:deployer")
        (tmp_path / "token").write_text(f"{pod}\n")
        monkeypatch.setenv("ONCEGATE_ID_TOKEN_FILE", "token")
        run(call)

        job = yaml.safe_load(docs.block(PAGE, ".gitlab-ci.yml"))["deploy"]
        [variable] = job["id_tokens"]
        claims = {"project_id": "20", "ref_protected": "true", "pipeline_source": "push"}
        monkeypatch.setenv(variable, issuer.token(iss="https://gitlab.com", aud=url, **claims))
        run(job["script"][-1])

    starts = [event for event in cli.json("audit", "list") if event["action"] == "execution.start"]
    assert {event["actor"] for event in starts} == {
        f"service:{name}" for name in ("shop", "site", "cluster")
    }


def test_a_restore_does_not_revive_a_trust(home, tmp_path, capsys, monkeypatch):
    cli = Commands(home, capsys, monkeypatch)
    terms = "--issuer", "http://127.0.0.1:1", "--claim", "sub=me", "--scope", "metrics:read"
    assert "public_url" in cli("trusts", "create", "ci", *terms).err
    cli.text("db", "backup", tmp_path / "backup")
    cli.text("trusts", "revoke", "ci")
    assert cli.json("db", "restore", tmp_path / "backup")["kept"][0].startswith("trust ci ")
    assert [each["status"] for each in cli.json("trusts", "list")] == ["REVOKED"]
