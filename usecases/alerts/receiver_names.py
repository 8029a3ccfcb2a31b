"""Naming the receiver of a delivery."""

from contextlib import suppress

from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.ports.transaction import Tx


def name_of(tx: Tx, revision: int | None, position: int) -> str | None:
    """Return a receiver's name.

    An unreadable definition gives None, so its deliveries still show.
    """
    with suppress(Damaged, PepperMissing):
        if revision is not None:
            return tx.jobs.definition(revision).notify[position].name
    return None
