"""Stripe signs a time and the body. While it rolls a secret, it sends a signature for each."""

from collections.abc import Sequence
from datetime import datetime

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


class Stripe(Provider):
    issues_secret = True

    def proves(self, post: Post, secret: Secret, now: datetime) -> bool:
        pairs = [each.partition("=") for each in post.header(b"stripe-signature").split(",")]
        timestamp = next((value for name, _, value in pairs if name == "t"), "")
        return is_fresh(timestamp, now) and is_among(
            sign(secret.raw, f"{timestamp}.", post.body).hex().encode(),
            (value for name, _, value in pairs if name == "v1"),
        )

    def events(self, post: Post) -> Sequence[HookEvent]:
        body = parse(post.body)
        key = key_of(text_at(body, "id"), post.body)
        return [HookEvent(key, text_at(body, "type"), {"body": body})]
