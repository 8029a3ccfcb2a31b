"""Finding out whether a home can be relied on."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing

from oncegate.adapters.sql import integrity, migrations
from oncegate.domain.errors import Damaged, Misconfigured, PepperMissing, Unavailable
from oncegate.entrypoints.runtime import Runtime
from oncegate.ports.transaction import Tx
from oncegate.usecases import keys


def problems(runtime: Runtime) -> list[str]:
    found: list[str] = []
    try:
        for problem in _look(runtime):
            found.append(problem)
    except (Misconfigured, Unavailable) as error:  # one past which nothing can be seen
        found.append(error.detail)
    return found


def _look(runtime: Runtime) -> Iterator[str]:
    with runtime.store.snapshot() as connection:
        yield from integrity.damage(connection)
        migrations.require_head(migrations.current(connection))
        yield from integrity.broken_references(connection)
        digests, definitions = (
            integrity.evidence_digests(connection),
            integrity.definitions(connection),
        )
    yield from _evidence(runtime, digests)
    held = runtime.keyring.ids()
    for pepper_id in sorted(runtime.store.read(keys.needed).difference(held)):
        yield f"The pepper with id {pepper_id} is needed, and missing."
    # A store of its own, which remembers no definition.
    with closing(runtime.database_at(runtime.settings.database.value)) as store:
        for revision, job in definitions.items():
            if store.read(_is_damaged, revision):
                yield f"The stored definition of the job {job!r} is damaged; apply it again."


def _is_damaged(tx: Tx, revision: int) -> bool:
    try:
        tx.jobs.definition(revision)
    except (Damaged, PepperMissing) as error:  # a missing pepper is reported once, by itself
        return isinstance(error, Damaged)
    return False


def _evidence(runtime: Runtime, digests: Iterable[str]) -> Iterator[str]:
    for sha256 in digests:
        try:
            with runtime.blobs.open(sha256) as file:
                digest = hashlib.sha256(file.read())
        except (Unavailable, OSError):
            if runtime.store.read(_is_used, sha256):  # retention may have taken it meanwhile
                yield f"The evidence file {sha256} is missing or cannot be read."
        else:
            if digest.hexdigest() != sha256:
                yield f"The evidence file {sha256} does not match its digest."


def _is_used(tx: Tx, sha256: str) -> bool:
    return tx.evidence.uses(sha256)
