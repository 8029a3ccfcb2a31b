import hmac
import posixpath
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.errors import CsrfFailed
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.sessions import check_csrf, csrf_token, safe_next
from tests.support.refusals import refused

SESSION = Secret("a test session")
OWN, ANOTHERS = csrf_token(SESSION), csrf_token(Secret("another test session"))


def test_the_csrf_token_is_a_mac_under_the_session():
    assert base64url(hmac.digest(b"a test session", b"csrf", "sha256")) == OWN


@pytest.mark.parametrize(
    ("sent", "cookies", "session"),
    [(OWN, [OWN], SESSION), (OWN, ["stale", OWN], SESSION), ("at-login", ["at-login"], None)],
)
def test_a_csrf_token_must_be_in_a_cookie_too(sent, cookies, session):
    check_csrf(sent, cookies, session)
    with refused(CsrfFailed):
        check_csrf(sent, ["stale"], session)


@pytest.mark.parametrize(
    ("sent", "cookies", "session"),
    [
        pytest.param(ANOTHERS, [ANOTHERS], SESSION, id="a planted cookie"),
        pytest.param(OWN, [], SESSION, id="no cookie"),
        pytest.param("", [""], None, id="both empty"),
        pytest.param("\xe9", [OWN], SESSION, id="not ASCII"),
        pytest.param("\udce9", [OWN], SESSION, id="not text"),
    ],
)
def test_a_forged_request_fails(sent, cookies, session):
    with refused(CsrfFailed):
        check_csrf(sent, cookies, session)


@pytest.mark.parametrize(
    "target",
    ["/tasks", "/tasks/jobs/a.b", "/tasks?page=2", "/tasks?q=a/../b", "/tasks/a#/../b"],
)
def test_a_login_leads_back_into_the_console(target):
    assert safe_next(target) == target


@pytest.mark.parametrize(
    "target",
    [
        "",
        "/\\other.invalid",
        "//other.invalid",
        "https://other.invalid/tasks",
        "/tasksx",
        "/tasks/../login",
        "/tasks/X/../../login",
        "/tasks/./a",
        "/tasks/%2e%2E/login",
        "/tasks/a\\b",
        "/tasks/a%5Cb",
        "/tasks/a\r\nSet-Cookie: a=b",
        "/tasks/" + "a" * 2001,
    ],
)
def test_a_login_leads_nowhere_else(target):
    assert safe_next(target) == "/tasks"


PIECES = st.sampled_from(["/tasks", "/", "..", ".", "%2e", "%2f", "\\", "?", "#", "\t", "@", "a"])


@given(st.sampled_from(["/tasks/", ""]), st.lists(PIECES, max_size=6))
def test_wherever_a_login_leads_resolves_to_the_console(start, pieces):
    led = urlsplit(urljoin("https://gate.invalid/login", safe_next(start + "".join(pieces))))
    assert led.netloc == "gate.invalid"
    assert posixpath.normpath(unquote(led.path)).split("/")[1] == "tasks"
