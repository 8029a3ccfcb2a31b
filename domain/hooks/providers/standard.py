"""Standard Webhooks signs an id, a time and the body. Svix uses its own names for the headers."""

import base64
from collections.abc import Sequence
from datetime import datetime

from oncegate.domain.errors import Invalid
from oncegate.domain.hooks.hook_bodies import parse
from oncegate.domain.hooks.providers.base import (
    HookEvent,
    Post,
    Provider,
    is_among,
    is_fresh,
    key_of,
    sign,
    text_at,
)
from oncegate.domain.secret import Secret


class Standard(Provider):
    event_field = "type"

    def proves(self, post: Post, secret: Secret, now: datetime) -> bool:
        sender_id, timestamp = _header(post, b"id"), _header(post, b"timestamp")
        if not (sender_id and is_fresh(timestamp, now)):
            return False
        signature = sign(_key(secret), f"{sender_id}.{timestamp}.", post.body)
        return is_among(b"v1," + base64.b64encode(signature), _header(post, b"signature").split())

    def events(self, post: Post) -> Sequence[HookEvent]:
        body, key = parse(post.body), key_of(_header(post, b"id"), post.body)
        return [HookEvent(key, text_at(body, self.event_field), {"body": body})]

    def check_secret(self, secret: Secret) -> None:
        try:
            _key(secret)
        except ValueError:
            raise Invalid("This provider's secret is 'whsec_' followed by base64.") from None


def _header(post: Post, name: bytes) -> str:
    return post.header(b"webhook-" + name) or post.header(b"svix-" + name)


def _key(secret: Secret) -> bytes:
    text = secret.value.removeprefix("whsec_")
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
