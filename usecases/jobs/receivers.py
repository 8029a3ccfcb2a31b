"""A job's receivers: their latest deliveries, test messages, and sending retries early."""

from collections.abc import Sequence

from oncegate.domain.access import audit
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.grants import Grant
from oncegate.domain.access.principals import LocalPrincipal, Staff
from oncegate.domain.alerts import alerts, payloads
from oncegate.domain.alerts.conditions import ConditionKind
from oncegate.domain.alerts.deliveries import Delivery, SendResult
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.receivers import AlertReceiver, Receiver, Webhook
from oncegate.ports.notifier import Notifier
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.access.authorization import authorize
from oncegate.usecases.alerts import deliveries, outbox
from oncegate.usecases.jobs import jobs

Results = Sequence[tuple[Receiver, SendResult]]


def last_tried(
    tx: Tx, caller: Staff, name: str, runs: int
) -> Sequence[tuple[Receiver, Delivery | None]]:
    """Pair each receiver with its newest tried delivery in the job's latest *runs*."""
    summary, definition = jobs.show(tx, caller, name, runs)
    keys = [tx.deliveries.destination(each).key for each in definition.notify]
    newest: dict[str, Delivery] = {}
    for execution in summary.latest:
        if newest.keys() >= set(keys):
            break
        tried = (each for each in tx.deliveries.of(execution.id) if each.delivered_at or each.error)
        newest = {each.destination.key: each for each in tried} | newest
    return list(zip(definition.notify, map(newest.get, keys), strict=True))


def try_job(store: Store, notifier: Notifier, caller: LocalPrincipal, name: str | int) -> Results:
    """Send a sample straight to each of a job's receivers, without the outbox or a retry."""
    job, samples = store.read(_samples, caller, name)
    results = [
        (receiver, notifier.send(receiver, store.read(outbox.new_event_id), payload))
        for receiver, payload in samples
    ]
    if working := [receiver for receiver, result in results if result.delivered]:
        store.write(_switch_on, caller, job, working)
    return results


def try_own(
    store: Store, notifier: Notifier, caller: LocalPrincipal, own: Sequence[AlertReceiver]
) -> Results:
    """Send a sample to each receiver in the setting `notify`."""
    store.read(authorize, caller, Action.DEFINE_JOBS)
    if not own:
        raise Invalid("The setting 'notify' has no receiver. To test a job's, name the job.")
    payload = alerts.sample(None).to_json()
    results = [
        (each, notifier.send(each, store.read(outbox.new_event_id), payload)) for each in own
    ]
    if working := [receiver for receiver, result in results if result.delivered]:
        store.write(_release, caller, working)
    return results


def send_now(tx: Tx, caller: Staff, name: str | int | None = None) -> int:
    """Retry pending deliveries now, for one job or for all that the caller may see.

    Returns their count. A repeat changes nothing until they have been tried again.
    """
    caller = authorize(tx, caller, Action.REDELIVER)
    job = None if name is None else granted_jobs.find(tx, caller, name, pruned_too=True)
    grant = Grant.of([job.name], []) if job else caller.grant
    count = tx.deliveries.hasten_of(caller.tenant, grant, deliveries.MOST_HASTENED)
    if job is None and isinstance(caller, LocalPrincipal):
        count += tx.deliveries.hasten_own(deliveries.MOST_HASTENED - count)
    if count:
        deliveries.end_gaps(tx, lambda destination: destination.tenant == caller.tenant)
        target, job_id = (job.name, job.id) if job else ("*", None)
        facts = {"deliveries": count}
        tx.audit.add(audit.event(caller, tx.now, "delivery.send_now", target, None, facts, job_id))
    return count


def _samples(
    tx: Tx, caller: LocalPrincipal, name: str | int
) -> tuple[Job, list[tuple[Receiver, str]]]:
    summary, definition = jobs.show(tx, caller, name)
    job = summary.job
    if not definition.notify:
        raise Invalid(f"The job {job.name!r} has no receiver; give it the key 'notify'.")
    event, alert = payloads.of_job("test", job, tx.now), alerts.sample(job).to_json()
    return job, [
        (each, event if isinstance(each, Webhook) else alert) for each in definition.notify
    ]


def _release(tx: Tx, caller: LocalPrincipal, working: Sequence[Receiver]) -> None:
    """Make pending retries due now for the receivers that have accepted a test message."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    for receiver in working:
        deliveries.release(tx, tx.deliveries.destination(receiver).key)


def _switch_on(tx: Tx, caller: LocalPrincipal, job: Job, working: Sequence[Receiver]) -> None:
    """Re-enable *working* receivers that answered 410 Gone, and retry their deliveries."""
    _release(tx, caller, working)
    for receiver in working:
        if gone := tx.conditions.lock(ConditionKind.GONE, tx.deliveries.destination(receiver).key):
            tx.conditions.remove(gone)
            facts = {"resumedReceiver": receiver.origin}
            tx.audit.add(audit.event(caller, tx.now, "job.update", job.name, None, facts, job.id))
