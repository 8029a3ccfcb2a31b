"""Keeping the peppers and the database in step."""

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.errors import Conflict, Misconfigured
from oncegate.ports.home import Home
from oncegate.ports.keyring import Keyring
from oncegate.ports.maintenance import Database
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize

BATCH = 200


def check(store: Store, keyring: Keyring, caller: LocalPrincipal) -> None:
    """Stop at start-up on a wrong pepper, which would otherwise look like wrong tokens."""
    if store.read(has_new_pepper, keyring, caller):
        store.write(_adopt, keyring, caller)


def add_pepper(database: Database, home: Home) -> None:
    """The first step of a rotation. Where a setting holds the pepper, the operator takes it."""
    if home.pepper_file is not None:
        home.require_own(home.pepper_file)
        try:
            with database.exclusive():
                home.add_pepper()
        except OSError as error:
            raise Misconfigured(f"Cannot add a pepper in {home.path}: {error.strerror}.") from None
    elif len(set(database.keyring.ids())) == 1:
        raise Conflict(
            "The pepper comes from a setting, so change it there: move it to 'old_peppers', "
            "put a new one in 'pepper', restart every server and worker, and run this again."
        )


def rotate(store: Store, keyring: Keyring, caller: LocalPrincipal) -> None:
    """Move all that is encrypted to the keyring's newest pepper. Tokens move as they rotate."""
    check(store, keyring, caller)
    while store.write(_reseal_batch):
        pass


def needed(tx: Tx) -> frozenset[str]:
    """The peppers without which the database does not open."""
    known = tx.peppers.known()
    return frozenset(each for each in known if each == known[-1] or tx.peppers.in_use(each))


def _reseal_batch(tx: Tx) -> int:
    """List here each repository that stores encrypted values which do not expire."""
    repositories = tx.jobs, tx.second_factors, tx.hooks, tx.secrets
    return sum(repository.reseal(BATCH) for repository in repositories)


def has_new_pepper(tx: Tx, keyring: Keyring, caller: LocalPrincipal) -> bool:
    """Raises `Misconfigured` if a pepper that the database needs is missing."""
    authorize(tx, caller, Action.MAINTAIN)
    known = tx.peppers.known()
    for pepper_id in known:
        if not keyring.holds(pepper_id) and pepper_id in needed(tx):
            raise Misconfigured(
                f"The setting 'pepper' is wrong for this database, which needs the pepper with "
                f"id {pepper_id}; to change peppers, keep the earlier ones in 'old_peppers'."
            )
    return keyring.newest() not in known


def _adopt(tx: Tx, keyring: Keyring, caller: LocalPrincipal) -> None:
    if has_new_pepper(tx, keyring, caller):
        if tx.peppers.known():
            tx.audit.add(audit.event(caller, tx.now, "keys.rotate", keyring.newest()))
        tx.peppers.add(keyring.newest())
