"""Finding out whether a home can be relied on."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing

from oncegate.adapters.sql import migrations, survey
from oncegate.domain.errors import Damaged, Misconfigured, PepperMissing, Unavailable
from oncegate.entrypoints.bootstrap import Core
from oncegate.ports.store import Tx
from oncegate.usecases import keys


def problems(core: Core) -> list[str]:
    found: list[str] = []
    try:
        for problem in _look(core):
            found.append(problem)
    except (Misconfigured, Unavailable) as error:  # one past which nothing can be seen
        found.append(error.detail)
    return found


def _look(core: Core) -> Iterator[str]:
    with core.store.snapshot() as connection:
        yield from survey.damage(connection)
        migrations.require_head(migrations.current(connection))
        yield from survey.broken_references(connection)
        digests, definitions = survey.evidence_digests(connection), survey.definitions(connection)
    yield from _evidence(core, digests)
    held = core.keyring.ids()
    for pepper_id in sorted(core.store.read(keys.needed).difference(held)):
        yield f"The pepper with id {pepper_id} is needed, and missing."
    # A store of its own, which remembers no definition.
    with closing(core.database_at(core.settings.database.value)) as store:
        for revision, job in definitions.items():
            if store.read(_is_damaged, revision):
                yield f"The stored definition of the job {job!r} is damaged; apply it again."


def _is_damaged(tx: Tx, revision: int) -> bool:
    try:
        tx.jobs.definition(revision)
    except (Damaged, PepperMissing) as error:  # a missing pepper is reported once, by itself
        return isinstance(error, Damaged)
    return False


def _evidence(core: Core, digests: Iterable[str]) -> Iterator[str]:
    for sha256 in digests:
        try:
            with core.blobs.open(sha256) as file:
                digest = hashlib.sha256(file.read())
        except (Unavailable, OSError):
            if core.store.read(_is_used, sha256):  # retention may have taken it meanwhile
                yield f"The evidence file {sha256} is missing or cannot be read."
        else:
            if digest.hexdigest() != sha256:
                yield f"The evidence file {sha256} does not match its digest."


def _is_used(tx: Tx, sha256: str) -> bool:
    return tx.evidence.uses(sha256)
