"""Tickets: encrypted, expiring state that a browser carries between the steps of a procedure.

Nothing is stored on the server, so any server can handle the next step. A ticket is not a
credential, and no door accepts one.
"""

import base64
import json
from contextlib import suppress
from datetime import datetime
from typing import Any

from oncegate.domain.errors import Damaged
from oncegate.domain.secret import Secret, base64url
from oncegate.ports.keyring import Keyring


def issue(keyring: Keyring, purpose: str, expires_at: datetime, content: object) -> Secret:
    plain = json.dumps([expires_at.timestamp(), content]).encode()
    pepper_id, sealed = keyring.seal(plain, f"ticket for {purpose}")
    return Secret(f"{pepper_id}.{base64url(sealed)}")


def read(keyring: Keyring, purpose: str, now: datetime, ticket: Secret) -> Any:
    """The content, or None if the ticket has expired or was not issued for this *purpose*."""
    with suppress(ValueError, Damaged):
        pepper_id, text = ticket.value.split(".")
        if keyring.holds(pepper_id):
            sealed = base64.urlsafe_b64decode(f"{text}==")
            expiry, content = json.loads(keyring.unseal(pepper_id, sealed, f"ticket for {purpose}"))
            return content if now.timestamp() < expiry else None
    return None
