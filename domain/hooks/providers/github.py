"""GitHub signs the body, but no time, delivery id or event name.

A captured request can therefore be replayed at any time with those headers changed. So events are
deduplicated by their body, for as long as the hook exists. A few events have an identical body each
time they happen, and are deduplicated by their delivery id as well.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import ClassVar

from oncegate.domain.hooks.hook_bodies import parse, unwrapped
from oncegate.domain.hooks.providers.base import (
    HookEvent,
    Memory,
    Post,
    Provider,
    is_among,
    key_of,
    sign,
)
from oncegate.domain.secret import Secret

# The events whose bodies hold no time or id of their own. Each maps to a key that its body has and
# a push's body lacks, which is checked because the event header is not signed.
_RECURRING: Mapping[str | None, str] = {
    "github_app_authorization": "action",
    "installation_repositories": "repositories_added",
    "label": "label",
    "member": "member",
    "membership": "member",
    "org_block": "blocked_user",
    "organization": "action",
    "repository_dispatch": "client_payload",
    "team": "team",
    "team_add": "team",
    "workflow_dispatch": "workflow",
}


class GitHub(Provider):
    event_header: bytes = b"x-github-event"
    recurring: ClassVar[Mapping[str | None, str]] = _RECURRING

    def proves(self, post: Post, secret: Secret, now: datetime) -> bool:
        expected = f"sha256={sign(secret.raw, '', post.body).hex()}"
        return is_among(expected.encode(), [post.header(b"x-hub-signature-256")])

    def events(self, post: Post) -> Sequence[HookEvent]:
        payload, name = unwrapped(post.body), post.header(self.event_header) or None
        body, body_key = parse(payload), key_of(None, payload)
        if name in self.recurring and isinstance(body, dict) and self.recurring[name] in body:
            key = key_of(f"{body_key.hex()} {post.header(b'x-github-delivery')}", b"")
            return [HookEvent(key, name, {"body": body}, Memory.LASTING, body_key)]
        return [HookEvent(body_key, name, {"body": body}, Memory.LASTING)]
