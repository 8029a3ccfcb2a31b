"""Gitea does as GitHub does, except that in a form it signs the JSON and not the raw body."""

from datetime import datetime

from oncegate.domain.hook_bodies import unwrapped
from oncegate.domain.providers.base import Post
from oncegate.domain.providers.github import GitHub
from oncegate.domain.secret import Secret


class Gitea(GitHub):
    event_header = b"x-gitea-event"

    def proves(self, post: Post, secret: Secret, now: datetime) -> bool:
        return super().proves(Post(post.headers, unwrapped(post.body)), secret, now)
