"""Checking that the peppers match the database, and rotating them."""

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
    """Check the peppers at start-up, and record the newest if the database has not seen it.

    A wrong pepper is refused here, because it would otherwise look like invalid tokens.
    """
    if store.read(has_new_pepper, keyring, caller):
        store.write(_adopt, keyring, caller)


def add_pepper(database: Database, home: Home) -> None:
    """Add a pepper, as the first step of a rotation.

    If a setting holds it, the operator must add it.
    """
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
    """Re-encrypt everything with the newest pepper.

    Tokens keep their old one until they are rotated.
    """
    check(store, keyring, caller)
    while store.write(_reseal_batch):
        pass


def needed(tx: Tx) -> frozenset[str]:
    """Return the ids of the peppers that the database cannot be opened without."""
    known = tx.peppers.known()
    return frozenset(each for each in known if each == known[-1] or tx.peppers.in_use(each))


def _reseal_batch(tx: Tx) -> int:
    """Re-encrypt one batch.

    Every repository with long-lived encrypted values must be listed here.
    """
    repositories = tx.jobs, tx.second_factors, tx.hooks, tx.secrets
    return sum(repository.reseal(BATCH) for repository in repositories)


def has_new_pepper(tx: Tx, keyring: Keyring, caller: LocalPrincipal) -> bool:
    """Whether the newest pepper is new to the database.

    Raises `Misconfigured` if a needed one is missing.
    """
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
