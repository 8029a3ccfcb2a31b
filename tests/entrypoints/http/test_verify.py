from urllib.parse import unquote

import pytest

from tests.support.driver import Driver

VERIFY = "/api/v1/auth/verify"


@pytest.fixture
def gate_settings():
    return {"scopes": ["orders:read", "orders:write"], "host_limit": 3, "read_limit": 1}


def ask(http, token, query="scope=orders:read"):
    return http.get(f"{VERIFY}?{query}", headers={"Authorization": f"Bearer {token}"})


def test_it_says_who_is_calling_whatever_their_name(gate, http):
    name = "采购 a/b: 100%"
    issued = gate.tokens.create(name, scopes=["orders:write", "orders:read"])
    answer = ask(http, issued.token, "scope=orders:read&scope=orders:write")
    assert answer.status_code == 200
    account = answer.headers["X-Oncegate-Account"]
    assert account.isascii()
    assert unquote(account) == name
    assert answer.headers["X-Oncegate-Key-Id"] == issued.key_id
    assert answer.headers["X-Oncegate-Scopes"] == "orders:read orders:write"
    assert answer.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("scope=orders:read&page=2", 200),
        ("scope=orders:write", 403),
        ("scope=orders:write&scope=orders:read", 403),
        ("scope=orders:read&scope=orders:write", 403),
        ("scope=orders:write&scope=", 403),
        ("scope=orders:write?scope=orders:read", 400),
        ("scope=orders:read,orders:write", 400),
        ("scope=orders:raed", 400),
        ("scopes=orders:read", 400),
        ("scope=", 400),
        ("", 400),
    ],
)
def test_nothing_in_the_query_widens_access(gate, http, query, status):
    answer = ask(http, gate.tokens.create("shop", scopes="orders:read").token, query)
    assert answer.status_code == status
    assert ("X-Oncegate-Account" in answer.headers) == (status == 200)


def test_a_stranger_learns_nothing_of_the_scopes(http):
    assert ask(http, "wrong", "scope=unknown").status_code == 401


def test_a_token_of_another_tenant_opens_nothing(runtime, http):
    foreign = Driver(runtime, "other").token(scopes=["orders:read"]).secret.value
    answer = ask(http, foreign, "scope=orders:read&tenant=other")
    assert (answer.status_code, answer.json()["message"]) == (401, "invalid_token")


def test_it_counts_against_the_host_limit(gate, http):
    token = gate.tokens.create("shop", scopes="orders:read").token
    answers = [ask(http, token) for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert answers[-1].headers["Retry-After"] == "60"
