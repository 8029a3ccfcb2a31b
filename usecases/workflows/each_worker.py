"""`runs_on_each`: a fan-out whose items are the remote workers that have the job's labels."""

from datetime import timedelta

from oncegate.domain.access import devices
from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.steps import DEFAULT_PARALLEL
from oncegate.domain.messages import message
from oncegate.domain.runs.causes import Start
from oncegate.domain.runs.executions import Execution, Outcome, Status
from oncegate.domain.runs.items import FanOut, Item
from oncegate.domain.values import replace
from oncegate.domain.workflows.workflows import Affected
from oncegate.ports.transaction import Tx
from oncegate.usecases.queue import completion, waiting

LONGEST_ABSENCE = timedelta(minutes=5)
CHECK_EVERY = timedelta(seconds=10)


def spread(job: Job, wanted: Start) -> Start:
    """Make a start of a job with `runs_on_each` a fan-out, unless it is for one worker."""
    rules = job.rules
    if not rules.runs_on_each or wanted.holder or wanted.fan_out:
        return wanted
    limits = rules.max_parallel or DEFAULT_PARALLEL, rules.fail_fast is not False
    return replace(wanted, fan_out=FanOut(*limits, labels=job.placement.labels))


def matching(tx: Tx, tenant: str, labels: tuple[str, ...]) -> list[Item]:
    """List the workers by name. Those that cannot run the job are listed too, and then fail."""
    found = (each for each in tx.devices.workers(tenant) if each.labels.issuperset(labels))
    items = [Item([each.id, each.name], each.name) for each in found]
    if not items:
        raise InvalidParams(
            message(
                "no_worker_matches",
                "No remote worker is enrolled with the labels %(labels)s.",
                labels=", ".join(map(repr, labels)),
            )
        )
    return sorted(items, key=lambda each: each.shown)


def bound(tx: Tx, job: Job, wanted: Start, item: Item) -> Start:
    """Bind an item to its worker's id, so that no other worker of that name can take it."""
    device_id, name = item.value
    wanted = replace(wanted, holder=devices.holder(device_id), machine=name)
    obstacle = _obstacle(tx, job, device_id, name, job.placement.labels)
    return replace(wanted, fail=wanted.fail or obstacle)


def fail_stranded(tx: Tx, parent: Execution) -> list[Affected]:
    """Fail the waiting items whose workers cannot take them, and set the time of the next check."""
    assert parent.fan_out is not None  # noqa: S101
    tx.executions.save(replace(parent, due_at=tx.now + CHECK_EVERY))
    affected, job = [], waiting.present_job(tx, parent)
    ids = tx.workflows.children(parent.id, (Status.ACCEPTED,), parent.fan_out.max_parallel)
    for item in tx.executions.lock_all(ids):
        device_id, name = devices.id_in(item.placement.holder), item.placement.machine
        if not (item.ready and device_id and name) or tx.budget.is_spent:
            continue
        reason = _obstacle(tx, job, device_id, name, item.placement.labels) or _absence(tx, item)
        if reason:
            tx.budget.spend()
            affected += completion.store(tx, item.conclude(Outcome(Status.FAILED, reason), tx.now))
    return affected


def _obstacle(tx: Tx, job: Job, device_id: str, name: str, labels: tuple[str, ...]) -> str | None:
    device, name = tx.devices.get(device_id), repr(name)
    if device is None or not device.usable:
        return message("item_worker_off", "The worker %(name)s is disabled or revoked.", name=name)
    if not device.grant.covers(job.name, job.rules.group):
        return message("item_not_granted", "The worker %(name)s is not granted the job.", name=name)
    if not device.labels.issuperset(labels):
        return message(
            "item_unlabelled", "The worker %(name)s has lost the job's labels.", name=name
        )
    return None


def _absence(tx: Tx, item: Execution) -> str | None:
    """Only the time since the item became ready counts, and so no time within a pause."""
    worker, since = tx.workers.get(item.placement.holder or ""), item.waiting_since or tx.now
    if tx.now - max(since, worker.seen_at if worker else since) < LONGEST_ABSENCE:
        return None
    name = repr(item.placement.machine)
    return message("item_worker_away", "The worker %(name)s was away for five minutes.", name=name)
