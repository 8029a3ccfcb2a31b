"""Single sign-on against a provider that misbehaves on request."""

import json
from contextlib import contextmanager
from functools import partial

import pytest
from starlette.testclient import TestClient

from oncegate import Gate, Misconfigured
from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support.issuer import CLIENT_SECRET, DISCOVERY, GATE, Issuer, new_key
from tests.support.logins import PASSWORD, new_admin, post_login
from tests.support.pages import Page

SRE = {"claim": "groups", "value": "sre", "role": "admin", "teams": "sre"}
STAFF = {"claim": "realm.roles", "value": "staff", "role": "viewer", "groups": ["billing"]}
BY_MAIL = {"claim": "email", "value": "ada@example.com", "role": "admin", "tenant": "acme"}
ME, CALLBACK = "/api/v1/admin/me", "/login/sso/callback"


@pytest.fixture
def issuer(clock):
    with Issuer(lambda: clock().timestamp()) as issuer:
        yield issuer


@pytest.fixture
def gate_settings(issuer):
    client = {"issuer": issuer.url, "client_id": "oncegate", "client_secret": CLIENT_SECRET}
    return {"public_url": GATE, "sso": client | {"roles": [SRE, STAFF, BY_MAIL]}}


@pytest.fixture
def restarted(home, database, clock, gate_settings):
    """A client of another server of the home, with other keys in `[sso]`."""

    @contextmanager
    def restarted(cookies=None, public_url=GATE, **changes):
        sso = gate_settings["sso"] | changes
        arguments = {"database": database, "public_url": public_url, "sso": sso}
        runtime = Runtime(Setup(home, arguments=arguments, environ={}, clock=clock)).open()
        options = {"client": ("127.0.0.1", 1), "follow_redirects": False, "cookies": cookies}
        with Gate(runtime, worker=False) as gate, TestClient(gate.app, **options) as client:
            yield client

    return restarted


@pytest.fixture
def refusal(gate, runtime, caplog):
    """The log line of the latest request that was refused."""
    caplog.set_level("INFO")

    def refusal():
        runtime.log.flush()
        assert "access-" not in caplog.text
        return json.loads([line for line in caplog.messages if '"refused"' in line][-1])

    return refusal


def leave(http, issuer, target="", **claims):
    """Go to the provider. Returns the query with which it sends the browser back."""
    url = http.get("/login/sso", params={"next": target}).headers["location"]
    return issuer.authorize(url, **{"groups": ["sre"], "preferred_username": "ada"} | claims)


def sign_in(http, issuer, **options):
    return http.get(CALLBACK, params=leave(http, issuer, **options))


def test_the_first_matching_rule_gives_the_role_at_each_sign_in(gate, http, issuer):
    staff = {"realm": {"roles": ["staff"]}}
    assert (
        sign_in(http, issuer, target="/tasks/audit", **staff).headers["location"] == "/tasks/audit"
    )
    [user] = gate.users.list()
    assert (user.name[:8], user.role, user.teams) == ("sso:ada~", "admin", ["sre"])
    assert post_login(http, user.name, "").status_code == 401

    again = sign_in(
        http, issuer, target="//elsewhere", groups=[], preferred_username="eve", **staff
    )
    assert again.headers["location"] == "/tasks"
    [same] = gate.users.list()
    assert (same.name, same.role, same.groups, same.teams) == (user.name, "viewer", ["billing"], [])
    assert http.get(ME).status_code == 200

    assert sign_in(http, issuer, groups=["sre2"]).status_code == 403
    assert http.get(ME).status_code == 401
    assert gate.users.list()[0].groups == []


def test_a_person_is_their_subject_and_disabling_beats_the_provider(gate, http, issuer):
    sign_in(http, issuer)
    [first] = gate.users.list()
    gate.users.disable(first.name)
    assert sign_in(http, issuer).status_code == 403
    assert sign_in(http, issuer, groups=[], email="ada@example.com", email_verified=True).is_error
    assert sign_in(http, issuer, sub="8").status_code == 303
    assert len(gate.users.list()) == 2


def test_an_address_counts_once_verified_and_a_rule_can_change_the_tenant(gate, http, issuer):
    mail = {"groups": [], "email": "ada@example.com"}
    assert sign_in(http, issuer, email_verified=False, **mail).status_code == 403
    assert gate.users.list() == []
    sign_in(http, issuer)
    assert sign_in(http, issuer, email_verified=True, **mail).status_code == 303
    assert (http.get(ME).json()["data"]["tenant"], gate.users.list()) == ("acme", [])


def test_a_wrong_id_token_is_refused(gate, http, issuer, caplog):
    caplog.set_level("INFO")
    for reason, options in [
        ("nonce", {"nonce": "another"}),
        ("nonce", {"nonce": None}),
        ("audience", {"aud": "another"}),
        ("audience", {"aud": ["oncegate", "another"]}),
        ("audience", {"azp": "another"}),
        ("audience", {"aud": ["oncegate", "another"], "azp": "another"}),
        ("audience", {"aud": ["another"], "azp": "oncegate"}),
        ("audience", {"aud": "oncegate-2", "azp": "oncegate"}),
        ("expired", {"aud": ["oncegate", "another"], "azp": "oncegate", "exp": 1}),
        ("issuer", {"iss": f"{issuer.url}/another"}),
        ("expired", {"exp": 1}),
        ("signature", {"mint": partial(issuer.forged, "none")}),
        ("signature", {"mint": partial(issuer.forged, "HS256")}),
        ("signature", {"key": new_key("first")}),
    ]:
        caplog.clear()
        answer = sign_in(http, issuer, **options)
        assert (answer.status_code, "did not confirm" in answer.text) == (401, True), reason
        assert reason in caplog.text
    assert (gate.users.list(), gate.audit.list()) == ([], [])


def test_other_audiences_are_accepted_where_the_gate_is_the_authorized_party(http, issuer):
    """Zitadel lists every client of the project, and the project itself."""
    audiences = ["69234237810729234", "oncegate", "69234237810729019"]
    assert sign_in(http, issuer, aud=audiences, azp="oncegate").status_code == 303


def test_userinfo_is_asked_only_for_a_claim_that_the_id_token_lacks(gate, http, issuer, refusal):
    assert sign_in(http, issuer).status_code == 303
    assert "/userinfo" not in issuer.requests
    assert sign_in(http, issuer, groups=None, userinfo={"groups": ["sre"]}).status_code == 303

    anothers = sign_in(http, issuer, groups=None, userinfo={"sub": "8", "groups": ["sre"]})
    assert (anothers.status_code, refusal()["refused"]) == (401, "userinfo_subject")
    for broken in (500, {}), (200, []), (200, b"a.signed.answer"):
        issuer.answers["/userinfo"] = broken
        assert sign_in(http, issuer, groups=None).status_code == 503
    assert (gate.users.list()[0].role, http.get(ME).status_code) == ("admin", 200)


def test_a_person_whose_groups_are_withheld_is_told_and_keeps_their_role(
    gate, http, issuer, refusal
):
    sign_in(http, issuer)
    overage = {  # Entra ID's form, for a person in more than 200 groups.
        "groups": None,
        "_claim_names": {"groups": "src1"},
        "_claim_sources": {"src1": {"endpoint": f"{issuer.url}/getMemberObjects"}},
    }
    for lower_rule in {}, {"realm": {"roles": ["staff"]}}:
        answer = sign_in(http, issuer, **overage, **lower_rule)
        assert (answer.status_code, "when there are too many" in answer.text) == (403, True)
        assert (refusal()["refused"], refusal()["subject"]) == ("withheld:groups", "7")
    assert (gate.users.list()[0].role, http.get(ME).status_code) == ("admin", 200)
    assert "/getMemberObjects" not in issuer.requests


def test_every_refusal_logs_its_cause_and_whom_it_concerns(gate, http, issuer, refusal):
    def logged(query):
        assert http.get(CALLBACK, params=query).is_client_error
        return refusal()["refused"], refusal().get("subject")

    assert logged({}) == ("cookie", None)
    assert logged(leave(http, issuer) | {"state": "wrong"}) == ("state", None)
    for error, reason in ("access_denied", "access_denied"), ("eyJ0.eyJ1.c2ln", "unknown"):
        query = {"state": leave(http, issuer)["state"], "error": error}
        assert logged(query) == (f"provider:{reason}", None)
    assert logged(leave(http, issuer, nonce="another")) == ("nonce", "7")
    assert logged(leave(http, issuer, groups=["guests"])) == ("no_rule", "7")
    assert refusal()["not_in_id_token"] == "email,realm.roles"
    sign_in(http, issuer)
    gate.users.disable(gate.users.list()[0].name)
    assert logged(leave(http, issuer)) == ("disabled", "7")


def test_a_person_in_two_groups_gets_the_jobs_of_both_until_a_rule_changes(gate, issuer, restarted):
    billing, web = (
        {"claim": "groups", "value": name, "role": "operator", "groups": name, "also": True}
        for name in ("billing", "web")
    )
    with restarted(roles=[billing, web]) as client:
        sign_in(client, issuer, groups=["web", "billing"])
        assert gate.users.list()[0].groups == ["billing", "web"]
    with restarted(client.cookies, roles=[billing]) as narrowed:
        assert narrowed.get(ME).status_code == 401


def test_a_callback_counts_once_in_its_own_browser_and_in_time(http, issuer, clock):
    stolen, query = leave(http, issuer), leave(http, issuer)
    cookie = http.cookies["oncegate_sso"]

    def status(query, cookie=cookie):
        headers = {"Cookie": f"oncegate_sso={cookie}"}
        return http.get(CALLBACK, params=query, headers=headers).status_code

    assert status(query | {"state": "wrong"}) == status(stolen) == status({}) == 401
    assert status(query, "") == status(query, cookie[:-4]) == 401
    assert status({"state": query["state"], "error": "access_denied"}) == 401
    assert status(query | {"iss": "http://localhost"}) == 401
    assert "/token" not in issuer.requests
    assert status(query) == 303
    assert status(query) == 401

    late = leave(http, issuer, exp=2**40)
    clock.advance("10m")
    assert http.get(CALLBACK, params=late).status_code == 401


def test_each_tab_finishes_its_own_sign_in(http, issuer):
    targets = ["/tasks/audit", "/tasks/hooks", "/tasks/devices"]
    begun = [leave(http, issuer, target) for target in targets]
    assert [http.get(CALLBACK, params=each).headers["location"] for each in begun] == targets


def test_a_browser_under_another_name_is_moved_once_to_the_public_one(http, issuer):
    headers = {"Sec-Fetch-Mode": "navigate", "Host": "other.example"}
    moved = http.get("/login/sso?next=/tasks/audit", headers=headers).headers["location"]
    assert moved == f"{GATE}/login/sso?next=%2Ftasks%2Faudit&moved=1"
    behind_a_proxy = http.get(moved.removeprefix(GATE), headers=headers)
    assert behind_a_proxy.headers["location"].startswith(issuer.url)


def test_the_console_names_the_person_and_offers_no_password(gate, http, issuer):
    sign_in(http, issuer)
    assert http.get("/tasks/password").headers["location"] == "/tasks/sessions"
    assert "password" not in Page(http.get("/tasks/sessions")).text().lower()
    for field in "actor", "target":
        for name in "ada", "ADA (SSO)":
            rows = Page(http.get("/tasks/audit", params={field: name})).text(tag="tbody")
            assert "User signed in user.login ada (SSO) ada (SSO)" in rows
    assert gate.audit.list()[0].actor.startswith("admin:sso:ada~")
    assert not Page(http.get(CALLBACK)).all(tag="a", lang="zh-CN")


def test_anothers_code_fails_for_want_of_its_pkce_verifier(http, issuer, caplog):
    caplog.set_level("INFO")
    stolen, own = leave(http, issuer), leave(http, issuer)
    assert http.get(CALLBACK, params=own | {"code": stolen["code"]}).status_code == 401
    assert "invalid_grant" in caplog.text


def test_rotated_keys_are_picked_up_and_the_secret_can_go_in_the_form(http, issuer, clock):
    issuer.metadata["token_endpoint_auth_methods_supported"] = ["client_secret_post"]
    assert sign_in(http, issuer).status_code == 303
    issuer.key = new_key()
    clock.advance("1m")
    assert sign_in(http, issuer).status_code == 303


def test_a_provider_that_is_down_or_slow_gives_a_page(gate, http, issuer, clock, monkeypatch):
    issuer.answers[DISCOVERY] = 502, b"Bad gateway"
    down = http.get("/login/sso")
    new_admin(gate, http)
    issuer.answers.clear()
    clock.advance("1m")
    query = leave(http, issuer)
    monkeypatch.setattr("oncegate.adapters.oidc.provider.TIMEOUT", 0.2)
    issuer.awake.clear()
    for answer in down, http.get(CALLBACK, params=query):
        assert (answer.status_code, "provider cannot be reached" in answer.text) == (503, True)
    assert http.get(ME).status_code == 200


def test_a_server_that_starts_with_other_rules_signs_out_those_affected(
    gate, http, issuer, restarted
):
    sign_in(http, issuer)
    with restarted(http.cookies, roles=[SRE]) as later_rules_gone:
        assert later_rules_gone.get(ME).status_code == 200
    with restarted(http.cookies, roles=[SRE | {"role": "viewer", "all_jobs": True}]) as demoted:
        assert demoted.get(ME).status_code == 401
        sign_in(demoted, issuer)
        assert (demoted.get(ME).status_code, gate.users.list()[0].role) == (200, "viewer")


def test_passwords_can_be_switched_off(gate, http, issuer, restarted):
    new_admin(gate, http)
    with restarted(http.cookies, passwords=False) as client:
        assert client.get(ME).status_code == 401
        page = client.get("/login").text
        assert ("Use single sign-on" in page, 'type="password"' in page) == (True, False)
        assert post_login(client, "ada", PASSWORD).status_code == 403
        sign_in(client, issuer)
        assert client.get(ME).status_code == 200


def test_wrong_settings_stop_the_server_and_name_the_cause(restarted):
    for cause, changes in [
        ("client_secrt: There is no such key", {"client_secrt": CLIENT_SECRET}),
        ("session_idle is a setting of its own; move it above", {"session_idle": "30m"}),
        ("roles 1: The role 'viewer' needs", {"roles": [SRE | {"role": "viewer"}]}),
        ("roles 2: .*buyer", {"roles": [SRE, SRE | {"role": "buyer"}]}),
        ("roles 1 value", {"roles": [SRE | {"value": ""}]}),
        ("roles", {"roles": []}),
        ("Plain HTTP", {"issuer": "http://id.example.com"}),
        ("NO_SUCH_VARIABLE", {"client_secret": {"secret_env": "NO_SUCH_VARIABLE"}}),
        ("secret_env", {"client_secret": {"secret_evn": "X"}}),
        ("public_url", {"public_url": None}),
    ]:
        with pytest.raises(Misconfigured, match=cause) as raised, restarted(**changes):
            pass
        assert CLIENT_SECRET not in str(raised.value)
