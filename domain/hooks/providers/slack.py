"""Slack signs a time and the body. Events come as JSON; commands and interactions, as forms."""

from collections.abc import Sequence
from datetime import datetime

from oncegate.domain.hooks.hook_bodies import parse, unwrapped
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


class Slack(Provider):
    issues_secret = True

    def proves(self, post: Post, secret: Secret, now: datetime) -> bool:
        timestamp = post.header(b"x-slack-request-timestamp")
        return is_fresh(timestamp, now) and is_among(
            f"v0={sign(secret.raw, f'v0:{timestamp}:', post.body).hex()}".encode(),
            [post.header(b"x-slack-signature")],
        )

    def events(self, post: Post) -> Sequence[HookEvent]:
        body = parse(unwrapped(post.body))
        key = key_of(text_at(body, "event_id") or text_at(body, "trigger_id"), post.body)
        name = text_at(body, "event.type") or text_at(body, "command") or text_at(body, "type")
        return [HookEvent(key, name, {"body": body})]

    def reply(self, events: Sequence[HookEvent]) -> str:
        """Answer only the URL challenge, because Slack posts any other reply in the chat."""
        checks = (each for each in events if each.name == "url_verification")
        return "".join(text_at(each.data, "body.challenge") or "" for each in checks)
