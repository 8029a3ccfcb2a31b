"""Giving a command a session of its own, once a person who is signed in has confirmed it."""

import hmac

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal, Origin
from oncegate.domain.errors import InvalidCredentials
from oncegate.domain.people.hand_overs import CODE_LIFETIME, HandOver, challenge_of
from oncegate.domain.secret import Secret
from oncegate.ports.keyring import Keyring
from oncegate.ports.limiter import Quota
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.people import logins, tickets
from oncegate.usecases.people.passwords import Verifier

MOST, PERIOD = 10, 300
"""Hand-overs from one person in that many seconds. Each session has a rate limit of its own."""


def confirm(
    tx: Tx, caller: AdminPrincipal, keyring: Keyring, asked: HandOver, typed: str
) -> Secret:
    """Return the code that the browser takes to the command."""
    authorize(tx, caller, Action.USE_OWN_ACCOUNT)
    asked.require_confirmed(typed)
    content = asked.challenge, caller.session.hex(), caller.username
    return tickets.issue(keyring, "hand-over", tx.now + CODE_LIFETIME, content)


async def redeem(
    ports: Verifier, code: Secret, verifier: Secret, origin: Origin, user_agent: str | None
) -> logins.Login:
    """Exchange a code for a session, once."""
    # Validate the code in a read first, so that a forged or spent one never takes the write lock.
    _, name = await ports.store.read_async(_read, ports.keyring, code, verifier)
    await ports.throttle.hit_async(Quota(f"hand-overs:{name}", MOST, PERIOD))
    return await ports.store.write_async(_open, ports.keyring, code, verifier, origin, user_agent)


def _read(tx: Tx, keyring: Keyring, code: Secret, verifier: Secret) -> tuple[bytes, str]:
    """Return the session that confirmed the code, and its user's name."""
    content = tickets.read(keyring, "hand-over", tx.now, code)
    if content is None or not hmac.compare_digest(content[0], challenge_of(verifier)):
        raise InvalidCredentials
    if tx.spent_states.has(verifier.sha256):
        raise InvalidCredentials
    return bytes.fromhex(content[1]), content[2]


def _open(
    tx: Tx, keyring: Keyring, code: Secret, verifier: Secret, origin: Origin, user_agent: str | None
) -> logins.Login:
    """It expires with the confirming session, or a stolen one could be renewed forever."""
    confirming, _ = _read(tx, keyring, code, verifier)
    session = tx.sessions.get(confirming)
    user = tx.users.get(session.user_id) if session and tx.now < session.expires_at else None
    if session is None or user is None or not user.opens_console(session.generation):
        raise InvalidCredentials
    # The verifier is spent, and not the code's text, because base64 has several spellings.
    tx.spent_states.add(verifier.sha256, tx.now + CODE_LIFETIME)
    return logins.open_session(tx, user, origin, None, user_agent, session.expires_at)
