"""A device's work: claim, heartbeat, result. The leases and the fence are the workers'."""

from collections.abc import Mapping
from functools import partial

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.devices import RESULTS, Claim, holder
from oncegate.domain.access.principals import DevicePrincipal
from oncegate.domain.errors import Conflict, Invalid, LeaseLost
from oncegate.domain.messages import message
from oncegate.domain.policy import Policy
from oncegate.domain.runs import results
from oncegate.domain.runs.executions import Execution, Outcome, Status
from oncegate.domain.runs.masking import Mask
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.runs.secret_params import may_hold_undeclared, texts_to_mask, undeclared
from oncegate.domain.values import Frozen, Hidden, replace
from oncegate.ports.store import urgent
from oncegate.ports.transaction import Tx
from oncegate.usecases.access.authorization import authorize, lock_device
from oncegate.usecases.queue import completion, execution_secrets
from oncegate.usecases.runs import executions, timers
from oncegate.usecases.workers import attempts, backlogs


class Report(Frozen):
    """What a device has printed, and how its attempt ended."""

    output: Hidden[str]
    outcome: Hidden[Outcome]


class Unmasked(Exception):
    """The caller must mask the report for secrets, because that is too slow for a transaction."""

    def __init__(
        self, report: Report, secrets: tuple[str, ...], params: Mapping[str, object]
    ) -> None:
        super().__init__()
        self._report, self._secrets, self._params = report, secrets, params

    def mask(self) -> Report:
        secrets = *self._secrets, *undeclared(self._params)
        mask, outcome = Mask(each.encode() for each in secrets), self._report.outcome
        if outcome.result is not None:
            outcome = outcome.with_result(outcome.result.encode(), mask)
        return Report(mask.text(self._report.output), outcome)


def worth_claiming(tx: Tx, caller: DevicePrincipal, key: bytes, roughly: bool = False) -> bool:
    """Whether `claim` has anything to say. It is a read, so idle devices cost no writes.

    *roughly* counts the work of the tenant's other devices too, which takes only a few lookups.
    """
    caller = authorize(tx, caller, Action.WORK_ON_DEVICE)
    if tx.claims.get(caller.device_id, key) is not None:
        return True
    if backlogs.any_for_device(tx, caller.tenant, None if roughly else caller.grant):
        return True
    return timers.seconds_until_due(tx) == 0  # A retry may be one of its own.


def claim(tx: Tx, caller: DevicePrincipal, policy: Policy, key: bytes) -> Execution | None:
    """The oldest waiting execution, or the attempt that *key* took before. None uses up no key.

    Its `params` hold the true values of the secret ones.
    """
    caller = lock_device(tx, caller)
    name = holder(caller.device_id)
    if earlier := tx.claims.get(caller.device_id, key):
        held = attempts.lock_leased(tx, name, earlier.execution_id, earlier.attempt)
        return replace(held, params={**held.params, **execution_secrets.params_of(tx, held)})
    timers.release_due(tx)
    ready = backlogs.take_for_device(tx, caller.tenant, caller.grant)
    if ready is None or (claimed := attempts.try_begin(tx, name, policy, ready)) is None:
        return None
    running = claimed.execution
    tx.claims.add(Claim(caller.device_id, key, running.id, running.attempt))
    return replace(running, params=claimed.params)


@urgent
def heartbeat(
    tx: Tx, caller: DevicePrincipal, policy: Policy, execution_id: str, attempt: int
) -> Execution:
    execution = executions.find(tx.executions.lock, lock_device(tx, caller), execution_id)
    held = execution.require_lease(holder(caller.device_id), attempt, tx.now)
    return attempts.renew(tx, policy, held)


@urgent
def report(
    tx: Tx,
    caller: DevicePrincipal,
    execution_id: str,
    attempt: int,
    status: Status,
    output: str,
    result: object = None,
    masked: Report | None = None,
) -> Execution:
    """End an attempt. A repeat changes nothing: the first output and result stand.

    If it raises `Unmasked`, call it again with the report that that has *masked*.
    """
    if status not in RESULTS:
        raise Invalid(f"A result's status is one of {', '.join(RESULTS)}.")
    encoded = None if result is None else results.encode(result)
    caller = lock_device(tx, caller)
    execution = executions.find(partial(completion.lock, tx), caller, execution_id)
    own = {each.attempt: each for each in tx.claims.of(caller.device_id, execution.id)}.get(attempt)
    if own is None:
        raise LeaseLost
    if own.result is status:
        return execution
    if own.result is not None:
        raise Conflict(f"This attempt was already reported as {own.result}.")
    held = execution.require_lease(holder(caller.device_id), attempt, tx.now)
    reason = message("device_reported", "The device reported %(status)s.", status=status)
    outcome = Outcome(status, None if status is Status.SUCCESS else reason, result=encoded)
    told = masked or Report(output, outcome)
    if masked is None and (held.secret_params or may_hold_undeclared(held.params)):
        raise Unmasked(told, texts_to_mask(execution_secrets.params_of(tx, held)), held.params)
    tx.claims.save(replace(own, result=status))
    held = attempts.keep_output(tx, held, NewOutput.of(told.output.encode(errors="replace")))
    return attempts.finish(tx, held, told.outcome)
