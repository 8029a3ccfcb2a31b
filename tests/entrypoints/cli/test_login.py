"""`login` and `logout`: who gets a session, where it goes, and when it ends."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from starlette.responses import PlainTextResponse, RedirectResponse

from oncegate.domain.people.hand_overs import HandOver, challenge_of
from oncegate.domain.secret import Secret
from oncegate.entrypoints.admin_client import signing_in
from oncegate.entrypoints.client.transport import Connection
from tests.support.authenticator import Authenticator
from tests.support.clock import HeldClock
from tests.support.commands import RemoteCommands
from tests.support.logins import PASSWORD
from tests.support.pages import Visitor
from tests.support.wire import listening

VERIFIER = "only the command has this"
ASKED = HandOver(challenge_of(Secret(VERIFIER)), 50000)


@pytest.fixture
def clock():
    return HeldClock()


@pytest.fixture
def ada(gate, http):
    return Visitor(gate, http)


@pytest.fixture
def remote(gate, ada, tmp_path, capsys, monkeypatch):
    with listening(gate.app) as url:
        yield RemoteCommands(url, tmp_path / "laptop", capsys, monkeypatch)


def saved_cookie(remote):
    [file] = remote.sessions.iterdir()
    return json.loads(file.read_text())["cookie"]


def works(http, cookie):
    return http.get("/api/v1/admin/me", headers={"Cookie": f"oncegate_session={cookie}"}).is_success


def test_the_session_is_private_listed_and_ended_by_logout_or_a_new_login(remote, http, caplog):
    caplog.set_level("DEBUG")
    assert f"run 'oncegate login {remote.url}'" in remote("jobs", "list").refused()
    assert remote.login(lines=["wrong"]).refused() == "The credentials are not valid."
    said, first = [remote.login()], saved_cookie(remote)
    said += [
        remote.login("ada", "--json"),
        remote("jobs", "list"),
        remote("pause", "--reason", "a test"),
    ]
    second, [file] = saved_cookie(remote), remote.sessions.iterdir()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert (works(http, first), works(http, second)) == (False, True)
    listed = http.get("/api/v1/admin/me/sessions").json()["data"]["records"]
    assert sorted(each["userAgent"] for each in listed) == ["oncegate", "testclient"]
    said.append(remote("logout"))
    assert (works(http, second), file.exists()) == (False, False)
    assert [each.status for each in said] == [0] * 5
    assert "/api/v1/admin/jobs" in caplog.text
    assert not re.search(f"{first}|{second}|{PASSWORD}", f"{said} {caplog.text}")


@pytest.mark.parametrize("cause", ["disabled", "expired"])
def test_the_session_ends(cause, remote, gate, clock):
    remote.login()
    clock.advance("479m")
    remote.text("jobs", "list")
    clock.advance("1m") if cause == "expired" else gate.users.disable("ada")
    assert remote("jobs", "list").refused().startswith("Your session has ended; run")
    assert remote.text("logout") == f"Signed out of {remote.url}.\n"


def test_a_second_factor_is_needed(remote, http, clock):
    app = Authenticator(http, clock)
    assert "give a code on the line after" in remote.login().refused()
    assert "The code is wrong" in remote.login(lines=[PASSWORD, "000000"]).refused()
    assert not remote.sessions.exists()
    assert remote.login(lines=[PASSWORD, app.code()]).status == 0
    remote.text("jobs", "list")


def test_the_session_goes_only_to_its_own_gate(gate, ada, tmp_path, capsys, monkeypatch):
    requests, redirects = [], False

    async def stranger(scope, receive, send):
        requests.append(scope["path"])
        await PlainTextResponse("")(scope, receive, send)

    async def front(scope, receive, send):
        await (RedirectResponse(elsewhere) if redirects else gate.app)(scope, receive, send)

    with listening(stranger) as elsewhere, listening(front) as url:
        remote = RemoteCommands(url, tmp_path, capsys, monkeypatch)
        monkeypatch.setenv("ALL_PROXY", elsewhere)
        remote.login()
        remote.url = f"{url.upper()}/"
        remote.text("jobs", "list")
        for remote.url in elsewhere, f"{url}/other":
            assert "not signed in" in remote("jobs", "list").refused()
        remote.url, redirects = url, True
        assert "none is followed" in remote("jobs", "list").refused()
        assert "none is followed" in remote("login").refused()
        assert "has not ended" in remote("logout").refused()
    assert requests == []


@pytest.mark.parametrize("path", ["/tasks", "/tasks/overview", "/login", "/api/v1"])
def test_a_wrong_path_is_explained(gate, tmp_path, capsys, monkeypatch, path):
    with listening(gate.app) as url:
        remote = RemoteCommands(url + path, tmp_path, capsys, monkeypatch)
        assert "up to but without /tasks" in remote.login().refused()


def test_plain_http_off_loopback_is_refused_before_any_connection(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(httpx2, "Client", None)
    remote = RemoteCommands("http://gate.invalid", tmp_path, capsys, monkeypatch)
    for result in remote.login(), remote("login"), remote("jobs", "list"):
        assert "use HTTPS" in result.refused()


def test_a_start_whose_answer_is_lost_names_its_key(
    gate, ada, apply, tmp_path, capsys, monkeypatch
):
    async def proxy(scope, receive, send):
        async def drop(_):
            pass

        if not (scope["path"].endswith("/executions") and not gate.executions.list()):
            return await gate.app(scope, receive, send)
        await gate.app(scope, receive, drop)
        return await PlainTextResponse("", 502)(scope, receive, send)

    apply("jobs.scan.device = true")
    with listening(proxy) as url:
        remote = RemoteCommands(url, tmp_path, capsys, monkeypatch)
        remote.login()
        key = re.search(r"only with --key (\S+)\.", remote("jobs", "run", "scan").refused())[1]
        again = remote.json("jobs", "run", "scan", "--key", key)
    assert [each.id for each in gate.executions.list()] == [again["id"]]


def confirm(visitor, asked=ASKED, typed=None, **fields):
    path = f"/tasks/command-line?port={asked.port}&challenge={asked.challenge}"
    return visitor.post(path, confirmation=typed or asked.confirmation, **fields)


def code_for(visitor, asked=ASKED):
    target = urlsplit(confirm(visitor, asked).headers["location"])
    assert target[:3] == ("http", f"127.0.0.1:{asked.port}", "/")
    return dict(parse_qsl(target.query))["code"]


def redeem(http, code, verifier=VERIFIER):
    answer = http.post("/api/v1/auth/hand-over", json={"code": code, "verifier": verifier})
    assert "set-cookie" not in answer.headers
    return answer.json()["data"]["session"] if answer.is_success else answer.status_code


def test_a_code_works_once_and_only_with_the_commands_secret(ada, http):
    code = code_for(ada)
    assert [redeem(http, code, each) for each in ("", "other", ASKED.challenge)] == [401] * 3
    assert not works(http, code)
    assert works(http, redeem(http, code))
    assert redeem(http, code) == 401


def test_a_hand_over_that_another_page_or_process_began_gets_no_code(ada, http):
    page = ada.get("/tasks/command-line", port=ASKED.port, challenge=ASKED.challenge)
    assert (page.status, ASKED.confirmation in page.html) == (200, False)
    for other in HandOver("ab" * 32, ASKED.port), HandOver(ASKED.challenge, 50001):
        refused = confirm(ada, other, ASKED.confirmation)
        assert "not the code of the command" in refused.text(role="alert")
    assert confirm(ada, csrf_token="guessed").status == 403
    assert confirm(ada, typed=f" {ASKED.confirmation.lower().replace('-', ' ')}").status == 303
    for port in "80", "65536", "50000@gate.invalid", "":
        assert ada.get("/tasks/command-line", port=port, challenge=ASKED.challenge).status == 400
    http.headers["Sec-Fetch-Site"] = "same-site"
    assert confirm(ada).status == 403


@pytest.mark.parametrize("cause", ["a minute", "logout", "disabled"])
def test_a_code_ends(cause, ada, http, gate, clock):
    code = code_for(ada)
    if cause == "disabled":
        gate.users.disable("ada")
        gate.users.enable("ada")
    else:
        ada.post("/logout") if cause == "logout" else clock.advance("1m")
    assert redeem(http, code) == 401


@pytest.mark.parametrize("gate_settings", [{"session_idle": "5h"}])
def test_a_hand_over_does_not_lengthen_a_sign_in_and_is_not_born_idle(ada, http, clock):
    clock.advance("4h")
    session = redeem(http, code_for(ada))
    clock.advance("239m")
    assert works(http, session)
    clock.advance("1m")
    assert not works(http, session)


def test_one_person_cannot_multiply_sessions(ada, http):
    verifiers = [f"verifier {n}" for n in range(11)]
    codes = [code_for(ada, HandOver(challenge_of(Secret(each)), 50000)) for each in verifiers]
    *opened, refused = (redeem(http, *pair) for pair in zip(codes, verifiers, strict=True))
    assert (all(works(http, each) for each in opened), refused) == (True, 429)


def test_the_waiting_command_takes_no_code_that_was_made_for_another(
    remote, ada, http, monkeypatch
):
    monkeypatch.setattr(signing_in, "PATIENCE", 60)
    addresses, refusals = SimpleQueue(), SimpleQueue()
    with (
        closing(Connection(remote.url, None, 30)) as gate,
        ThreadPoolExecutor() as threads,
        httpx2.Client(trust_env=False) as browser,
    ):
        told = lambda address, _: addresses.put(address), lambda: refusals.put("refused")
        waiting = threads.submit(signing_in.with_browser, gate, *told)
        asked = HandOver.read(**dict(parse_qsl(urlsplit(addresses.get(timeout=60)).query)))

        def bring(challenge, code):
            return browser.get(asked.listener, params={"challenge": challenge, "code": code})

        assert bring(ASKED.challenge, code_for(ada)).status_code == 404
        assert bring(asked.challenge, code_for(ada)).headers["location"].endswith("done=failed")
        assert refusals.get(timeout=60)
        assert not waiting.done()
        brought = bring(asked.challenge, code_for(ada, asked))
        assert brought.headers["location"] == f"{remote.url}/tasks/command-line?done=signed-in"
        assert works(http, waiting.result(60).session)
