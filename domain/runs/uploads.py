"""How much of the disk, and how many uploads at once, a device and its tenant may have."""

from collections.abc import Sequence

from oncegate.domain.errors import EvidenceFolderFailed, Unavailable
from oncegate.domain.values import Frozen

MAX_FOR_DEVICE, MAX_FOR_TENANT, MAX_UPLOADS = 8, 128, 256
"""Limits on concurrent uploads in one process. Each holds a connection and an open file."""

DEVICE_SHARE, TENANT_SHARE = 0.75, 0.9
"""The largest fraction that a device or tenant may use of its own usage plus the free space."""


class Upload(Frozen, eq=False):
    tenant: str
    device_id: str | None
    """None for a worker that has the database."""
    size: int
    """The upper bound of its size, in bytes."""


class Usage(Frozen):
    """The bytes of evidence that are stored."""

    of_device: int
    of_tenant: int


class Estimate(Frozen):
    """An upper bound on a tenant's evidence: its last measured size, plus the free space lost
    since.

    Summing a tenant's evidence is slow, so it is skipped while this bound is within every share.
    """

    held: int
    room: int

    def at(self, room: int) -> "Estimate":
        return Estimate(self.held + max(0, self.room - room), room)

    def is_within_shares(self, under_way: Sequence[Upload]) -> bool:
        return self.held + total_size(under_way) <= DEVICE_SHARE * (self.held + self.room)


def require_turn(upload: Upload, under_way: Sequence[Upload]) -> None:
    for whose, others, most in (
        ("The device", _of_device(upload, under_way), MAX_FOR_DEVICE),
        ("The tenant", _of_tenant(upload, under_way), MAX_FOR_TENANT),
        ("This process", under_way, MAX_UPLOADS),
    ):
        if len(others) >= most:
            raise Unavailable(f"{whose} has {most} uploads under way already.")


def require_shares(upload: Upload, under_way: Sequence[Upload], stored: Usage, room: int) -> None:
    """Refuse *upload* if its device or tenant would exceed its share of the disk.

    *under_way* includes *upload*. *room* is the free space, less what must stay free.
    """
    left = room - total_size(under_way)
    for whose, held, share in (
        ("device", stored.of_device + total_size(_of_device(upload, under_way)), DEVICE_SHARE),
        ("tenant", stored.of_tenant + total_size(_of_tenant(upload, under_way)), TENANT_SHARE),
    ):
        if held > share * (held + left):
            raise EvidenceFolderFailed(
                f"The {whose}'s evidence would exceed its share of the disk."
            )


def require_room(left: int) -> None:
    if left < 0:
        raise EvidenceFolderFailed(
            "The evidence folder's disk would have less than 'min_free_space' left."
        )


def _of_device(upload: Upload, uploads: Sequence[Upload]) -> list[Upload]:
    return [each for each in uploads if upload.device_id and each.device_id == upload.device_id]


def _of_tenant(upload: Upload, uploads: Sequence[Upload]) -> list[Upload]:
    return [each for each in uploads if each.tenant == upload.tenant]


def total_size(uploads: Sequence[Upload]) -> int:
    return sum(each.size for each in uploads)
