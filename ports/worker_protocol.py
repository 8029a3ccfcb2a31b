"""The messages between a gate and a worker that has no database. They carry `ports.work` as JSON.

A check-in is never held, and is the only message that claims. A watch is held until there is news,
and claims nothing. A later release may add fields that have defaults. It raises `PROTOCOL` when it
adds a field that a worker must obey, and gives such work only to workers of that version.
"""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta

from oncegate.domain.runs.files import InputFile
from oncegate.domain.values import Frozen
from oncegate.ports.work import Reply, Report

PROTOCOL = 1
PREFIX = "/api/v1/device/worker/"
CHECK_IN_PATH, WATCH_PATH = PREFIX + "check-in", PREFIX + "watch"
OFFER_PATH, FILE_PATH = PREFIX + "offer", PREFIX + "file"
INPUTS_PATH, INPUT_PATH = PREFIX + "inputs", PREFIX + "input"

MAX_CHECK_IN = 2 * 1024 * 1024
"""The most bytes in a check-in. Any one report fits, with its output in base64."""
MAX_WATCH = 64 * 1024
MAX_REPORTS = 64
"""The most reports in a check-in, and the most attempts that it claims."""
MAX_CONCURRENCY = 1000
HOLD = 25
"""The most seconds for which a watch is held. Many proxies end a silent request after 30."""
SLOWEST_UPLOAD = 32 * 1024
"""In bytes a second."""
MAX_ARGUMENT = 1000

Word = Annotated[str, Meta(pattern=r"^[!-~]{1,100}$")]
JobId = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Key = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$")]


class Profile(Frozen):
    """What a worker is able to do. What it is allowed to do follows from its credential."""

    protocol: int
    users: Annotated[tuple[Word | None, ...], Meta(max_length=256)] = (None,)
    """The values of a job's `user` that it serves. Null stands for a job that names no user."""
    stuck_jobs: Annotated[tuple[JobId, ...], Meta(max_length=256)] = ()


class Wording(Frozen):
    """The code and arguments of an outcome's reason, by which the console translates it."""

    code: Word
    arguments: Annotated[
        Mapping[Word, Annotated[str, Meta(max_length=MAX_ARGUMENT)]], Meta(max_length=8)
    ] = {}


class CheckInRequest(Frozen):
    profile: Profile
    key: Key
    """Names the claim. Send the same key until an answer says that it is used."""
    free: Annotated[int, Meta(ge=0, le=MAX_REPORTS)] = 0
    reports: Annotated[tuple[Report, ...], Meta(max_length=MAX_REPORTS)] = ()
    wordings: Annotated[Mapping[str, Wording], Meta(max_length=MAX_REPORTS)] = {}
    """By execution id."""


class CheckInAnswer(Frozen):
    reply: Reply
    key_used: bool = False
    """Whether the key has claimed attempts. A repeat returns those of them that are still held."""


class Announcement(Frozen):
    """What the Workers page shows of a worker."""

    version: Word
    concurrency: Annotated[int, Meta(ge=0, le=MAX_CONCURRENCY)]
    """Zero says that the worker is leaving."""
    boot_id: Word | None = None
    """Sent once after each start. A new value starts the worker's `@reboot` jobs."""


class WatchRequest(Frozen):
    profile: Profile
    announcement: Announcement | None = None
    key: Key | None = None
    """The key of its next claim. Without one, it asks only about cancellations."""
    cancelled: Annotated[frozenset[Word], Meta(max_length=MAX_CONCURRENCY)] = frozenset()
    """The cancellations that it knows of."""
    wait: Annotated[float, Meta(ge=0, le=HOLD)] = 0


class News(Frozen):
    has_work: bool = False
    """Whether a check-in may claim something."""
    cancelled: frozenset[str] = frozenset()


class InputsRequest(Frozen):
    execution_id: str
    attempt: int


class InputRequest(Frozen):
    execution_id: str
    attempt: int
    file: InputFile
    offset: Annotated[int, Meta(ge=0)] = 0


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):  # A `Message`.
        return str(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


encode = msgspec.json.Encoder(enc_hook=_plain).encode
