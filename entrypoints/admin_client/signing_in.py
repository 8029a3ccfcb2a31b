"""Getting a session from a gate, and ending one."""

import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from threading import Thread
from urllib.parse import parse_qsl, urlencode

from oncegate.domain.errors import (
    CodeRequired,
    Misconfigured,
    NotFound,
    OncegateError,
    Unauthenticated,
)
from oncegate.domain.people.hand_overs import PAGE, HandOver, challenge_of
from oncegate.domain.secret import Secret
from oncegate.entrypoints.admin_client.connection import API, SessionConnection
from oncegate.entrypoints.admin_client.saved_sessions import SavedSession
from oncegate.entrypoints.client.transport import Connection, Request
from oncegate.entrypoints.views.doors import Admin, NewSession

PATIENCE = 600
"""Seconds that a person has to sign in and confirm."""


def require_gate(gate: Connection) -> None:
    """Find a wrong URL or certificate before the person has typed anything."""
    try:
        with suppress(Unauthenticated):
            gate.ask(Request("GET", f"{API}/me"), Admin, 0)
    except (Misconfigured, NotFound) as error:
        raise Misconfigured(
            f"{error.detail} A gate's URL is its console's address, up to but without /tasks."
        ) from None


def with_password(
    gate: Connection, username: str, password: str, ask_for_code: Callable[[], str]
) -> NewSession:
    body = {"username": username, "password": password}
    try:
        return _open(gate, "session", body)
    except CodeRequired:
        return _open(gate, "session", body | {"code": ask_for_code()})


def with_browser(
    gate: Connection, invite: Callable[[str, str], None], on_refusal: Callable[[], None]
) -> NewSession:
    """*invite* is given the address to open, and the confirmation to type there."""
    verifier, page = Secret(secrets.token_urlsafe(32)), gate.url.rstrip("/") + PAGE
    challenge, outcomes = challenge_of(verifier), SimpleQueue[NewSession | OncegateError]()

    class Callback(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            query = dict(parse_qsl(self.path.partition("?")[2]))
            if query.get("challenge") != challenge or "code" not in query:
                return self.send_error(404)
            outcome: NewSession | OncegateError
            try:
                body = {"code": query["code"], "verifier": verifier.value}
                outcome, done = _open(gate, "hand-over", body), "signed-in"
            except OncegateError as error:
                outcome, done = error, "failed"
            with suppress(OSError):  # The browser may have left.
                self.send_response(303)
                self.send_header("Location", f"{page}?done={done}")
                self.end_headers()
            return outcomes.put(outcome)

        def log_message(self, *_: object) -> None:
            """Log nothing, because the request's address holds the code."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Callback) as listener:
        Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        try:
            asked = HandOver(challenge, listener.server_port)
            query = urlencode({"port": asked.port, "challenge": challenge})
            invite(f"{page}?{query}", asked.confirmation)
            return _first_session(outcomes, on_refusal)
        finally:
            listener.shutdown()


def end(session: SavedSession) -> None:
    """End a session at its gate. One that has ended already is no error."""
    with closing(SessionConnection(session)) as gate, suppress(Unauthenticated):
        gate.fetch(Request("POST", f"{API}/me/logout"), 0)


def _open(gate: Connection, way: str, body: dict[str, str]) -> NewSession:
    return gate.ask(Request("POST", f"api/v1/auth/{way}", body=body), NewSession, 0)


def _first_session(
    outcomes: "SimpleQueue[NewSession | OncegateError]", on_refusal: Callable[[], None]
) -> NewSession:
    """A refused code does not end the wait, because any local process can send one."""
    deadline = time.monotonic() + PATIENCE
    with suppress(Empty):
        while True:
            outcome = outcomes.get(timeout=max(deadline - time.monotonic(), 0))
            if isinstance(outcome, NewSession):
                return outcome
            if not isinstance(outcome, Unauthenticated):
                raise outcome
            on_refusal()
    raise Unauthenticated(f"The sign-in was not confirmed within {PATIENCE // 60} minutes.")
