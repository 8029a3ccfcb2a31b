"""Approval of an execution by a second person."""

from collections.abc import Iterable
from datetime import timedelta
from enum import StrEnum

from oncegate.domain.errors import Invalid
from oncegate.domain.messages import message
from oncegate.domain.names import TEAM, name_key
from oncegate.domain.text import is_prose
from oncegate.domain.values import Frozen

MAX_COMMENT = 500


class Verdict(StrEnum):
    APPROVE = "approve"
    DENY = "deny"


class Approval(Frozen):
    by: tuple[str, ...]
    """User names, and teams written as "team:NAME"."""
    expires: timedelta = timedelta(hours=24)
    """How long an execution waits for a decision before it is cancelled."""

    def __post_init__(self) -> None:
        if not self.by:
            raise Invalid("An approval needs at least one user or team in 'by'.")

    def names(self, user: str, teams: Iterable[str]) -> bool:
        """Whether `by` lists the user or one of their teams.

        A user name never matches a team entry.
        """
        listed = {name_key(entry) for entry in self.by}
        listed_teams = {name_key(key.removeprefix(TEAM)) for key in listed if key.startswith(TEAM)}
        listed_users = {key for key in listed if not key.startswith(TEAM)}
        return name_key(user) in listed_users or not listed_teams.isdisjoint(map(name_key, teams))


def comment_line(text: str | None) -> str | None:
    """An approver's comment on one line, or None if it is blank."""
    line = " ".join((text or "").split())
    if len(line) > MAX_COMMENT or not is_prose(line):
        raise Invalid(
            message(
                "bad_comment",
                "A comment can have at most %(most)s characters, and all must be printable.",
                most=MAX_COMMENT,
            )
        )
    return line or None


def denial(actor: str, comment: str | None) -> str:
    if comment is None:
        return message("denied", "Denied by %(who)s.", who=actor)
    return message("denied_because", "Denied by %(who)s: %(comment)s", who=actor, comment=comment)
