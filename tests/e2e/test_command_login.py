"""`oncegate login` in Chromium, and commands that wait on a real server with a worker."""

import json
import re
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx2
import pytest
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import expect

from oncegate.entrypoints.cli import main
from tests.e2e import test_console
from tests.e2e.test_console import PATIENCE, inspect, press
from tests.support import docs, processes
from tests.support.authenticator import Authenticator
from tests.support.commands import Commands, RemoteCommands
from tests.support.logins import PASSWORD, new_admin
from tests.support.waiting import free_port

browser, pytestmark = test_console.browser, test_console.pytestmark

JOBS = r"""
    [jobs.talk]
    command = '''printf 'one \377\n'; sleep 0.3; echo two; exit $ONCEGATE_PARAM_CODE'''
    params.code = { type = "integer", default = 0 }
"""


@pytest.fixture
def page(browser):
    def only_loopback(route):
        """The provider's page links to a style sheet on the internet."""
        local = urlsplit(route.request.url).hostname in ("127.0.0.1", "localhost")
        return route.continue_() if local else route.abort()

    options = {"ignore_https_errors": True, "locale": "en-US", "reduced_motion": "reduce"}
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE)
        context.route("**/*", only_loopback)
        yield context.new_page()


@contextmanager
def waiting_login(page, *words):
    """Start `login`, and open its address in *page*. Yields the code that it shows."""
    command = [*processes.PROGRAM, "login", *map(str, words)]
    environment = processes.environment({"BROWSER": "true"})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as login:
        try:
            address, code = (login.stderr.readline().split()[-1] for _ in range(2))
            page.goto(address)
            yield code
            expect(page.get_by_role("status")).to_contain_text("signed in", timeout=PATIENCE)
            assert login.communicate(timeout=90)[0].startswith("Signed in to ")
        finally:
            login.kill()


def confirm(page, code):
    page.get_by_label("Code from your terminal").fill(code)
    press(page, "Confirm")


def test_with_a_second_factor_over_tls_and_then_waiting_for_a_job(
    page, gate, http, clock, home, apply, tmp_path, capsysbinary, monkeypatch
):
    apply(JOBS)
    new_admin(gate, http)
    recovery_code = Authenticator(http, clock).recovery_codes[0]
    assert main(["tls", "self-signed", "--host", "127.0.0.1", "--dir", str(home)]) == 0
    certificate, visited = home / "tls-cert.pem", []
    page.on("request", lambda request: visited.append(request.url))
    tls = "--tls-cert", certificate, "--tls-key", home / "tls-key.pem"
    with processes.serve(home, *tls) as server:
        remote = RemoteCommands(server.url, tmp_path / "laptop", capsysbinary, monkeypatch)
        assert b"certificate" in remote.login().err
        with waiting_login(page, server.url, "--ca-file", certificate) as code:
            page.get_by_label("User name").fill("ada")
            page.get_by_label("Password").fill(PASSWORD)
            press(page, "Sign in")
            page.get_by_label("Code from the app").fill(recovery_code)
            press(page, "Sign in")
            confirm(page, "AAAA-AAAA-AAAA")
            expect(page.get_by_role("alert")).to_contain_text("not the code of the command")
            assert inspect(page) == []
            page.get_by_role("link", name="中文").click()
            expect(page.get_by_role("heading")).to_have_text("登录命令行")
            page.get_by_role("link", name="English").click()
            confirm(page, code)
        local = Commands(home, capsysbinary, monkeypatch)
        for exit_code, status in (0, 0), (1, 3):
            words = "jobs", "run", "talk", "--param", f"code={exit_code}", "--wait"
            both = local(*words), remote(*words)
            here, there = (re.sub(rb"in \S+, execution [\w-]+", b"", each.out) for each in both)
            assert ([each.status for each in both], here) == ([status] * 2, there)
            assert there.startswith("one \ufffd\ntwo\n".encode())
        started = remote.json("jobs", "run", "talk")["id"]
        assert remote.text("executions", "output", started, "--follow") == b"one \xff\ntwo\n"
        [file] = remote.sessions.iterdir()
        assert json.loads(file.read_text())["cookie"] not in f"{visited} {server.log}"


def test_with_single_sign_on(page, home, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    url = f"http://127.0.0.1:{(port := free_port())}"
    with run_server_in_thread() as provider:
        issuer = f"http://localhost:{provider.server_port}"
        settings = docs.block("single-sign-on.md", "oncegate.toml")
        settings = settings.replace("https://gate.example.com", url)
        (home / "oncegate.toml").write_text(settings.replace("https://id.example.com", issuer))
        claims = {"email": "ada@example.com", "groups": ["finance"]}
        httpx2.put(f"{issuer}/users/ada", json=claims, trust_env=False).raise_for_status()
        with processes.serve(home, "--no-worker", port=port, env={"SSO_SECRET": "secret"}):
            remote = RemoteCommands(url, tmp_path / "laptop", capsys, monkeypatch)
            with waiting_login(page, url) as code:
                page.get_by_role("link", name="Use single sign-on").click()
                page.locator("input[name=sub]").first.fill("ada")
                page.keyboard.press("Enter")
                confirm(page, code)
            capsys.readouterr()
            assert remote.json("executions", "pending") == []
            assert remote("workers", "list").err.endswith("You are not allowed to do that.\n")
