"""GitHub signs the body, but no time, delivery id or event name.

A request that someone has recorded therefore stays valid, with any such headers. So it is known by
its body, which is remembered for as long as the hook lasts.
"""

from collections.abc import Sequence
from datetime import datetime

from oncegate.domain.hook_bodies import parse, unwrapped
from oncegate.domain.providers.base import HookEvent, Memory, Post, Provider, is_among, key_of, sign
from oncegate.domain.secret import Secret


class GitHub(Provider):
    event_header: bytes = b"x-github-event"

    def proves(self, post: Post, secret: Secret, now: datetime) -> bool:
        expected = f"sha256={sign(secret.raw, '', post.body).hex()}"
        return is_among(expected.encode(), [post.header(b"x-hub-signature-256")])

    def events(self, post: Post) -> Sequence[HookEvent]:
        payload, name = unwrapped(post.body), post.header(self.event_header) or None
        return [HookEvent(key_of(None, payload), name, {"body": parse(payload)}, Memory.LASTING)]
