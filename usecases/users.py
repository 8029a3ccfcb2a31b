"""Making and changing users. Hashing is slow, so it is done before the transaction."""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import replace

from oncegate.domain import access, audit
from oncegate.domain.authorization import Action
from oncegate.domain.errors import Conflict, Invalid, NotFound
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.principals import AdminPrincipal, LocalPrincipal, Staff
from oncegate.domain.secret import Secret
from oncegate.domain.text import label
from oncegate.domain.users import Role, User, password_fault
from oncegate.ports.passwords import Passwords
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases.authorization import authorize


def hash_password(passwords: Passwords, password: Secret) -> str:
    if fault := password_fault(password):
        raise Invalid(fault)
    if passwords.is_common(password):
        raise Invalid(
            message("password_common", "That password is among the common ones; choose another.")
        )
    return passwords.hash(password)


def create(
    tx: Tx, caller: LocalPrincipal, name: str, role: Role, can: Iterable[str], password_hash: str
) -> User:
    authorize(tx, caller, Action.MANAGE_USERS)
    name, permissions = label(name, "A user's name"), access.permissions(can)
    if tx.users.named(name) is not None:
        raise Conflict(f"The user name {name!r} is taken.")
    user = User(str(uuid.uuid4()), caller.tenant, name, role, password_hash, permissions, tx.now)
    tx.users.add(user)
    tx.audit.add(audit.event(caller, tx.now, "user.create", name, None, _facts(user)))
    return user


@urgent
def set_enabled(tx: Tx, caller: LocalPrincipal, name: str, enabled: bool) -> User:
    action = "user.enable" if enabled else "user.disable"
    return _change(tx, caller, action, name, lambda user: user.set_enabled(enabled))


@urgent
def set_password(tx: Tx, caller: Staff, name: str, password_hash: str) -> User:
    return _change(tx, caller, "user.set_password", name, lambda u: u.set_password(password_hash))


@urgent
def set_permissions(tx: Tx, caller: LocalPrincipal, name: str, can: Iterable[str]) -> User:
    held = access.permissions(can)
    return _change(tx, caller, "user.set_permissions", name, lambda u: replace(u, permissions=held))


def page(tx: Tx, caller: LocalPrincipal, paging: Paging) -> Page[User]:
    authorize(tx, caller, Action.MANAGE_USERS)
    return tx.users.page(caller.tenant, paging)


def _change(tx: Tx, caller: Staff, action: str, name: str, change: Callable[[User], User]) -> User:
    name = label(name, "A user's name")
    old = tx.users.lock(name)
    # After the lock: a reset that commits first must not be overwritten by the session it ended.
    own = isinstance(caller, AdminPrincipal) and caller.username == name
    authorize(tx, caller, Action.USE_OWN_ACCOUNT if own else Action.MANAGE_USERS)
    if old is None or old.tenant != caller.tenant:
        raise NotFound(f"There is no user {name!r}.")
    new = change(old)
    if new != old:
        tx.users.save(new)
        tx.audit.add(audit.event(caller, tx.now, action, old.name, _facts(old), _facts(new)))
    return new


def _facts(user: User) -> audit.Facts:
    return {"role": user.role, "enabled": user.enabled, "permissions": sorted(user.permissions)}
