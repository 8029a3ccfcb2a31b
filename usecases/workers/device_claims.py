"""What the device door adds to `attempts`: keys for claims, and masking of what is reported."""

from collections.abc import Mapping
from functools import partial

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.devices import RESULTS, Claim
from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.errors import Conflict, Invalid, LeaseLost
from oncegate.domain.jobs.placement import RunnerKind
from oncegate.domain.messages import message
from oncegate.domain.policy import Policy
from oncegate.domain.runs import results
from oncegate.domain.runs.executions import Execution, Outcome, Status
from oncegate.domain.runs.masking import Mask
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.runs.secret_params import may_hold_undeclared, texts_to_mask, undeclared
from oncegate.domain.values import replace
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.ports.work import Report
from oncegate.usecases.access.authorization import authorize, lock_device
from oncegate.usecases.queue import completion, execution_secrets
from oncegate.usecases.runs import executions, reviews, timers
from oncegate.usecases.workers import attempts, backlogs


class Unmasked(Exception):
    """The caller must mask the report for secrets, because that is too slow for a transaction."""

    def __init__(
        self, output: str, outcome: Outcome, secrets: tuple[str, ...], params: Mapping[str, object]
    ) -> None:
        super().__init__()
        self._output, self._outcome, self._secrets, self._params = output, outcome, secrets, params

    def mask(self) -> tuple[str, Outcome]:
        secrets = *self._secrets, *undeclared(self._params)
        mask, outcome = Mask(each.encode() for each in secrets), self._outcome
        if outcome.result is not None:
            outcome = outcome.with_result(outcome.result.encode(), mask)
        return mask.text(self._output), outcome


def worth_claiming(tx: Tx, caller: DevicePrincipal, key: bytes, roughly: bool = False) -> bool:
    """Whether `claim` may return an attempt. This is a read, so idle devices cost no writes.

    *roughly* counts the work of the tenant's other devices too, which takes only a few lookups.
    """
    caller = authorize(tx, caller, Action.WORK_ON_DEVICE)
    if tx.device_claims.get(caller.device_id, key) is not None:
        return True
    if timers.seconds_until_due(tx) == 0:  # The wait that is over may be a device job's retry.
        return True
    if reviews.next_tenant(tx, caller.tenant):  # A pause may have ended while no scheduler runs.
        return True
    if roughly:
        return bool(tx.queue.backlogs(RunnerKind.DEVICE, caller.tenant))
    return bool(backlogs.heads_for_device(tx, caller.tenant, caller.grant))


def claim(tx: Tx, caller: DevicePrincipal, policy: Policy, key: bytes) -> Execution | None:
    """Claim the oldest waiting execution, or return the attempt that *key* claimed before.

    Its `params` hold the true values of the secret ones. If there is none, the key stays unused.
    """
    caller = lock_device(tx, caller)
    if earlier := tx.device_claims.get(caller.device_id, key):
        if (held := tx.executions.lock(earlier.execution_id)) is None:
            raise LeaseLost
        held.require_lease(caller.actor, earlier.attempt, tx.now)
        return replace(held, params={**held.params, **execution_secrets.params_of(tx, held)})
    if reviews.next_tenant(tx, caller.tenant):
        reviews.advance_next(tx, caller.tenant)
    timers.release_due(tx)
    for claimed in attempts.claim_next(tx, caller, policy).claimed:
        running = claimed.execution
        tx.device_claims.add(Claim(caller.device_id, key, running.id, running.attempt))
        return replace(running, params=claimed.params)
    return None


@urgent
def heartbeat(
    tx: Tx, caller: DevicePrincipal, policy: Policy, execution_id: str, attempt: int
) -> Execution:
    execution = executions.find(tx.executions.lock, lock_device(tx, caller), execution_id)
    return _send(tx, caller, policy, Report(execution.id, attempt, 0, NewOutput()))


@urgent
def report(
    tx: Tx,
    caller: DevicePrincipal,
    policy: Policy,
    execution_id: str,
    attempt: int,
    status: Status,
    output: str,
    result: object = None,
    masked: tuple[str, Outcome] | None = None,
) -> Execution:
    """End an attempt. A repeat changes nothing: the first output and result stand.

    If it raises `Unmasked`, call it again with that exception's `mask()` as *masked*.
    """
    if status not in RESULTS:
        raise Invalid(f"A result's status is one of {', '.join(RESULTS)}.")
    encoded = None if result is None else results.encode(result)
    caller = lock_device(tx, caller)
    execution = executions.find(partial(completion.lock, tx), caller, execution_id)
    own = {each.attempt: each for each in tx.device_claims.of(caller.device_id, execution.id)}.get(
        attempt
    )
    if own is None:
        raise LeaseLost
    if own.result is status:
        return execution
    if own.result is not None:
        raise Conflict(f"This attempt was already reported as {own.result}.")
    held = execution.require_lease(caller.actor, attempt, tx.now)
    reason = message("device_reported", "The device reported %(status)s.", status=status)
    outcome = Outcome(status, None if status is Status.SUCCESS else reason, result=encoded)
    if masked is None and (held.secret_params or may_hold_undeclared(held.params)):
        secrets = texts_to_mask(execution_secrets.params_of(tx, held))
        raise Unmasked(output, outcome, secrets, held.params)
    output, outcome = masked or (output, outcome)
    tx.device_claims.save(replace(own, result=status))
    printed = NewOutput.of(output.encode(errors="replace"))
    return _send(tx, caller, policy, Report(held.id, attempt, held.output_size, printed, outcome))


def _send(tx: Tx, caller: DevicePrincipal, policy: Policy, news: Report) -> Execution:
    for stored in attempts.report(tx, caller, policy, [news]).stored.values():
        return stored
    raise LeaseLost
