import hmac
import posixpath
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.errors import CsrfFailed
from oncegate.domain.people.sessions import (
    Session,
    check_csrf,
    csrf_token,
    printable_user_agent,
    safe_next,
)
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.values import replace
from tests.support.refusals import refused

SESSION = Secret("a test session")
OWN, ANOTHERS = csrf_token(SESSION), csrf_token(Secret("another test session"))
START = datetime(2027, 1, 4, tzinfo=UTC)
SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)
OPENED = Session(b"\xab\xcd", "ada", 0, START + timedelta(hours=8))


def test_a_session_is_known_by_its_digest_and_its_start():
    assert (OPENED.id, OPENED.started_at) == ("abcd", START)


@pytest.mark.parametrize("active_at", [None, START + 30 * MINUTE])
def test_a_session_is_idle_from_its_last_activity_or_else_its_start(active_at):
    session, end = replace(OPENED, last_active_at=active_at), (active_at or START) + 10 * MINUTE
    assert not session.is_idle(end - SECOND, 10 * MINUTE)
    assert session.is_idle(end, 10 * MINUTE)
    assert not session.is_idle(end, None)


@pytest.mark.parametrize(
    ("limit", "interval"), [(None, MINUTE), (60 * MINUTE, MINUTE), (10 * MINUTE, 30 * SECOND)]
)
def test_activity_is_recorded_every_minute_or_twentieth_of_the_idle_limit(limit, interval):
    assert not OPENED.should_record_activity(START + interval - SECOND, limit)
    assert OPENED.should_record_activity(START + interval, limit)


@pytest.mark.parametrize(
    ("sent", "kept"), [(None, None), ("\0", None), ("Fire\nfox", "Firefox"), ("x" * 201, "x" * 200)]
)
def test_a_user_agent_is_kept_short_and_printable(sent, kept):
    assert printable_user_agent(sent) == kept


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
