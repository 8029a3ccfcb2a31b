"""Gitea signs like GitHub, except that for a form it signs the JSON payload, not the raw body."""

from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar

from oncegate.domain.hooks.hook_bodies import unwrapped
from oncegate.domain.hooks.providers.base import Post
from oncegate.domain.hooks.providers.github import GitHub
from oncegate.domain.secret import Secret


class Gitea(GitHub):
    event_header = b"x-gitea-event"
    recurring: ClassVar[Mapping[str | None, str]] = {}
    """Empty, because Gitea gives a redelivery a new delivery id, which identifies nothing."""

    def proves(self, post: Post, secret: Secret, now: datetime) -> bool:
        return super().proves(Post(post.headers, unwrapped(post.body)), secret, now)
