"""Checking a code against a person's second factor, wherever one is asked for."""

from oncegate.domain.access import audit
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import InvalidCredentials
from oncegate.domain.messages import message
from oncegate.domain.people import second_factors
from oncegate.domain.people.second_factors import SecondFactor
from oncegate.domain.secret import Secret
from oncegate.ports.totp import Totp
from oncegate.ports.transaction import Tx


class WrongCode(InvalidCredentials):
    detail = message("wrong_code", "The code is wrong, or has been used already.")


def spend(tx: Tx, totp: Totp, actor: AdminPrincipal, factor: SecondFactor, code: Secret) -> bool:
    """Check *code*, and mark it as used or count it as wrong. Lock the user first.

    A wrong code returns False and does not raise, because its count has to be committed.
    """
    factor.require_unpaused(tx.now)
    if (digest := second_factors.recovery_digest(code)) in factor.recovery_digests:
        tx.second_factors.save(used := factor.use_recovery_code(digest))
        left = {"recoveryCodes": len(used.recovery_digests)}
        _record(tx, actor, "user.use_recovery_code", left)
        return True
    steps = second_factors.acceptable_steps(tx.now, after=factor.last_step)
    secret = tx.second_factors.secret(factor.user_id)
    if (step := totp.step_of(secret, second_factors.normalized(code), steps)) is not None:
        tx.second_factors.save(factor.use_step(step))
        return True
    tx.second_factors.save(counted := factor.count_wrong_code(tx.now))
    _record(tx, actor, "user.wrong_code", {"inARow": counted.wrong_codes})
    return False


def _record(tx: Tx, actor: AdminPrincipal, action: str, facts: audit.Facts) -> None:
    tx.audit.add(audit.event(actor, tx.now, action, actor.username, None, facts))
