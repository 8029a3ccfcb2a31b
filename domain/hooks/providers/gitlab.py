"""GitLab signs as Standard Webhooks does. Older versions send the secret itself in a header."""

from collections.abc import Sequence
from datetime import datetime

from oncegate.domain.hooks.hook_bodies import parse
from oncegate.domain.hooks.providers.base import (
    HookEvent,
    Post,
    Provider,
    is_among,
    key_of,
    text_at,
)
from oncegate.domain.hooks.providers.standard import Standard
from oncegate.domain.secret import Secret


class GitLab(Standard):
    event_field = "object_kind"
    issues_secret = True


class GitLabToken(Provider):
    signs_body = False

    def proves(self, post: Post, secret: Secret, now: datetime) -> bool:
        return is_among(secret.raw, [post.header(b"x-gitlab-token")])

    def events(self, post: Post) -> Sequence[HookEvent]:
        key = key_of(post.header(b"webhook-id") or post.header(b"idempotency-key"), post.body)
        body = parse(post.body)
        return [HookEvent(key, text_at(body, GitLab.event_field), {"body": body})]
