"""Any sender that can put the secret in an Authorization header."""

from collections.abc import Sequence
from datetime import datetime

from oncegate.domain.hooks.hook_bodies import parse
from oncegate.domain.hooks.providers.base import HookEvent, Memory, Post, Provider, is_among, key_of
from oncegate.domain.secret import Secret


class Bearer(Provider):
    signs_body = False

    def proves(self, post: Post, secret: Secret, now: datetime) -> bool:
        scheme, _, token = post.header(b"authorization").partition(" ")
        return scheme.lower() == "bearer" and is_among(secret.raw, [token.lstrip(" ")])

    def events(self, post: Post) -> Sequence[HookEvent]:
        """Deduplicate by the Idempotency-Key header or, without one, briefly by the body."""
        sender_id = post.header(b"idempotency-key").strip('"')
        memory = Memory.RETENTION if sender_id else Memory.BRIEF
        return [HookEvent(key_of(sender_id, post.body), None, {"body": parse(post.body)}, memory)]
