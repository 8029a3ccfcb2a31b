"""Making and changing users. Hashing is slow, so it is done before the transaction."""

from collections.abc import Callable, Collection, Iterable, Sequence

from oncegate.domain.access import audit, grants
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Role
from oncegate.domain.access.principals import PERSON, AdminPrincipal, LocalPrincipal, Staff
from oncegate.domain.access.tokens import Token
from oncegate.domain.errors import Conflict, Invalid, NotFound
from oncegate.domain.messages import message
from oncegate.domain.paging import Page, Paging
from oncegate.domain.people.users import User, grant_for, local_name, new_password_fault, team_names
from oncegate.domain.secret import Secret
from oncegate.domain.text import label
from oncegate.domain.values import Frozen, replace
from oncegate.ports.passwords import Passwords
from oncegate.ports.randomness import new_uuid
from oncegate.ports.store import revocation
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs, tokens
from oncegate.usecases.access.authorization import authorize


class UserSpec(Frozen):
    """The requested access of a user. A field that is None keeps its current value."""

    role: Role | None = None
    can: Collection[str] | None = None
    jobs: Collection[str] | None = None
    groups: Collection[str] | None = None
    all_jobs: bool = False
    teams: Collection[str] | None = None

    @property
    def names_grant(self) -> bool:
        return self.jobs is not None or self.groups is not None or self.all_jobs


def hash_password(passwords: Passwords, password: Secret) -> str:
    if fault := new_password_fault(password):
        raise Invalid(fault)
    if passwords.is_common(password):
        raise Invalid(
            message("password_common", "That password is among the common ones; choose another.")
        )
    return passwords.hash(password)


def create(
    tx: Tx,
    caller: LocalPrincipal,
    name: str,
    role: Role,
    can: Iterable[str],
    password_hash: str,
    spec: UserSpec = UserSpec(),  # noqa: B008 (it is immutable)
) -> User:
    """Create a user with a password. Only the grant and the teams are taken from *spec*."""
    authorize(tx, caller, Action.MANAGE_USERS)
    name, held = local_name(name), grants.permissions(can)
    if tx.users.named(name) is not None:
        raise Conflict(f"The user name {name!r} is taken.")
    user = User(new_uuid(tx.random), caller.tenant, name, role, password_hash, held, tx.now)
    user = replace(user, grant=_grant(tx, caller, role, spec), teams=team_names(spec.teams or ()))
    tx.users.add(user)
    tx.audit.add(audit.event(caller, tx.now, "user.create", name, None, facts(user)))
    return user


@revocation
def update(tx: Tx, caller: LocalPrincipal, name: str, spec: UserSpec) -> User:
    """Change a user's access. Naming either jobs or groups replaces the whole grant."""

    def change(old: User) -> User:
        role = spec.role or old.role
        if role.uses_console != old.role.uses_console:
            raise Invalid("A buyer cannot take another role, nor anyone else become a buyer.")
        keeps_grant = role.takes_grant and old.role.takes_grant and not spec.names_grant
        return replace(
            old,
            role=role,
            permissions=old.permissions if spec.can is None else grants.permissions(spec.can),
            grant=old.grant if keeps_grant else _grant(tx, caller, role, spec),
            teams=old.teams if spec.teams is None else team_names(spec.teams),
        )

    return _change(tx, caller, "user.update", name, change)


@revocation
def set_enabled(tx: Tx, caller: LocalPrincipal, name: str, enabled: bool) -> User:
    action = "user.enable" if enabled else "user.disable"
    return _change(tx, caller, action, name, lambda user: user.set_enabled(enabled))


@revocation
def disable(
    tx: Tx, caller: LocalPrincipal, name: str, revoke_tokens: bool
) -> tuple[User, Sequence[Token]]:
    """Disable a person. Also returns the active tokens that they issued, whose secrets they saw."""
    user = set_enabled(tx, caller, name, False)
    issued = tx.tokens.issued_by(caller.tenant, PERSON + user.name)
    if revoke_tokens:
        issued = [tokens.revoke(tx, caller, token.key_id) for token in issued]
    return user, issued


@revocation
def set_password(tx: Tx, caller: Staff, name: str, password_hash: str) -> User:
    return _change(tx, caller, "user.set_password", name, lambda u: u.set_password(password_hash))


@revocation
def set_permissions(tx: Tx, caller: LocalPrincipal, name: str, can: Iterable[str]) -> User:
    held = grants.permissions(can)
    return _change(tx, caller, "user.set_permissions", name, lambda u: replace(u, permissions=held))


def page(tx: Tx, caller: LocalPrincipal, paging: Paging) -> Page[User]:
    authorize(tx, caller, Action.MANAGE_USERS)
    return tx.users.page(caller.tenant, paging)


def facts(user: User) -> audit.Facts:
    """What the audit log records of a person."""
    known: dict[str, object] = {
        "role": user.role,
        "enabled": user.enabled,
        "permissions": sorted(user.permissions),
    }
    if user.grant is not None:
        known |= {"jobs": sorted(user.grant.jobs), "groups": sorted(user.grant.groups)}
    elif user.role.takes_grant:
        known["allJobs"] = True
    if user.teams:
        known["teams"] = sorted(user.teams)
    return known


def _grant(tx: Tx, asker: LocalPrincipal, role: Role, spec: UserSpec) -> grants.Grant | None:
    return grant_for(
        role, granted_jobs.grant(tx, asker, spec.jobs or (), spec.groups or ()), spec.all_jobs
    )


def _change(tx: Tx, caller: Staff, action: str, name: str, change: Callable[[User], User]) -> User:
    name = label(name, "A user's name")
    old = tx.users.lock(name)
    # Authorize after locking, so that a session that a concurrent reset ended cannot undo the
    # reset.
    own = isinstance(caller, AdminPrincipal) and caller.username == name
    authorize(tx, caller, Action.USE_OWN_ACCOUNT if own else Action.MANAGE_USERS)
    if old is None or old.tenant != caller.tenant:
        raise NotFound(f"There is no user {name!r}.")
    new = change(old)
    if new != old:
        tx.users.save(new)
        tx.audit.add(audit.event(caller, tx.now, action, old.name, facts(old), facts(new)))
    return new
