"""Finding the next ready execution for a worker or a device.

The cost depends on the number of backlogs, and never on how many executions they hold.
"""

from collections.abc import Iterator

from oncegate.domain.access import Grant
from oncegate.domain.executions import Execution
from oncegate.domain.placement import Claimant, RunnerKind
from oncegate.domain.turns import FIRST_JOB, Backlog, Turns
from oncegate.ports.repositories.queue import Head
from oncegate.ports.transaction import Tx
from oncegate.usecases import timers


def backlogs_for(tx: Tx, claimant: Claimant) -> list[Backlog]:
    found = [*tx.queue.backlogs(RunnerKind.WORKER)]
    if claimant.functions:
        found += tx.queue.backlogs(RunnerKind.FUNCTION, claimant.tenant)
    return [each for each in found if claimant.can_take(each.tenant, each.placement)]


def seconds_until_due(tx: Tx, claimant: Claimant) -> float | None:
    """Zero if there may be something to claim, or else the time until a wait ends."""
    return 0 if backlogs_for(tx, claimant) else timers.seconds_until_due(tx)


def in_turn(tx: Tx, backlogs: list[Backlog], turns: Turns) -> Iterator[tuple[Execution, Turns]]:
    """Lock one execution after another, fairly. Start or move each before asking for the next."""
    left = list(backlogs)
    while left:
        for backlog, after_job in turns.order(left):
            if execution := tx.queue.take_next(backlog, after_job):
                turns = turns.after(backlog, execution.job_id)
                yield execution, turns
                break
            if after_job == FIRST_JOB:
                left.remove(backlog)


def heads_for_device(tx: Tx, tenant: str, grant: Grant) -> list[Head]:
    """The granted jobs that have work for a device: highest priority first, then oldest first."""
    heads = tx.queue.heads(RunnerKind.DEVICE, tenant)
    granted = (head for head in heads if grant.covers(head.job_name, head.job_group))
    return sorted(granted, key=lambda head: (-head.backlog.placement.priority, head.position))


def any_for_device(tx: Tx, tenant: str, grant: Grant | None) -> bool:
    """With no *grant*, the work of every device job counts."""
    if grant is None:
        return bool(tx.queue.backlogs(RunnerKind.DEVICE, tenant))
    return bool(heads_for_device(tx, tenant, grant))


def take_for_device(tx: Tx, tenant: str, grant: Grant) -> Execution | None:
    for head in heads_for_device(tx, tenant, grant):
        if execution := tx.queue.take_of(head.backlog, head.job_id):
            return execution
    return None
