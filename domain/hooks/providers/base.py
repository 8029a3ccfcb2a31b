"""The base class of webhook providers, which authenticate a request and extract its events."""

import hashlib
import hmac
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from enum import Enum, auto

from oncegate.domain.hooks.hook_bodies import Bytes
from oncegate.domain.lookups import Lookup
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen, Hidden

TOLERANCE = timedelta(minutes=5)

_SECONDS = re.compile(r"[0-9]{1,12}")


class Post(Frozen):
    """The headers and the raw body of an incoming webhook."""

    headers: Hidden[Sequence[tuple[bytes, bytes]]]
    body: Hidden[Bytes] = b""

    def header(self, name: bytes) -> str:
        """Return a header's value, or "" if it is missing or repeated.

        A repeated header is ignored because a proxy may have checked the other copy.
        """
        values = [value for each, value in self.headers if each == name]
        return values[0].decode("latin-1") if len(values) == 1 else ""


class Memory(Enum):
    """How long an event is remembered, so that a repeat of it starts nothing."""

    BRIEF = auto()
    RETENTION = auto()
    LASTING = auto()


class HookEvent(Frozen):
    key: bytes
    """A digest that is the same for every repeat of this event."""
    name: str | None
    data: Hidden[Mapping[str, object]]
    memory: Memory = Memory.RETENTION
    body_key: bytes | None = None
    """The digest of a body that several events can share.

    A replay under another event name is refused.
    """

    @property
    def document(self) -> Mapping[str, object]:
        """The document in which a subscription's paths are looked up."""
        return {"event": self.name, **self.data}


class Provider(ABC):
    signs_body = True
    """Whether the signature covers the body.

    If not, a request is authenticated before its body is read.
    """
    issues_secret = False
    """Whether the sender chooses the secret."""
    event_header: bytes | None = None
    """The header that names the event, if the body does not."""

    @abstractmethod
    def proves(self, post: Post, secret: Secret, now: datetime) -> bool: ...

    @abstractmethod
    def events(self, post: Post) -> Sequence[HookEvent]:
        """Extract the events from an authenticated request.

        Raises `Invalid` for an unreadable body.
        """

    def reply(self, events: Sequence[HookEvent]) -> str | None:
        """Return a response body for a sender that cannot accept the usual JSON, or None."""
        return None

    def check_secret(self, secret: Secret) -> None:  # noqa: B027 (most take any text)
        """Raise `Invalid` if *secret* does not have the format that this provider requires."""


def sign(key: bytes, prefix: str, body: Bytes) -> bytes:
    """HMAC-SHA256 of *prefix* and *body*, without a copy of the body."""
    mac = hmac.new(key, prefix.encode("latin-1"), "sha256")
    mac.update(body)
    return mac.digest()


def is_among(expected: bytes, sent: Iterable[str]) -> bool:
    return any(hmac.compare_digest(expected, each.encode("latin-1")) for each in sent)


def is_fresh(timestamp: str, now: datetime) -> bool:
    if not _SECONDS.fullmatch(timestamp):
        return False
    return abs(now.timestamp() - int(timestamp)) <= TOLERANCE.total_seconds()


def text_at(body: object, path: str) -> str | None:
    found = Lookup(path).find(body)
    return found if isinstance(found, str) and found else None


def key_of(sender_id: str | None, body: Bytes) -> bytes:
    """Return an event's deduplication key: a digest of *sender_id*, or else of the body."""
    if sender_id:
        return hashlib.sha256(b"id " + sender_id.encode(errors="surrogatepass")).digest()
    digest = hashlib.sha256(b"body ")
    digest.update(body)
    return digest.digest()
