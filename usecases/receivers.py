"""A job's receivers: their names, how they are doing, and trying them out."""

from collections.abc import Sequence
from contextlib import suppress

from oncegate.domain import alerts, audit, payloads
from oncegate.domain.authorization import Action
from oncegate.domain.conditions import ConditionKind
from oncegate.domain.deliveries import Delivery, SendResult
from oncegate.domain.errors import Damaged, Invalid, PepperMissing
from oncegate.domain.jobs import Job
from oncegate.domain.principals import LocalPrincipal, Staff
from oncegate.domain.receivers import AlertReceiver, Receiver, Webhook
from oncegate.ports.notifier import Notifier
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases import jobs, outbox
from oncegate.usecases.authorization import authorize

Results = Sequence[tuple[Receiver, SendResult]]


def name_of(tx: Tx, revision: int | None, position: int) -> str | None:
    """A definition that cannot be read must not hide the deliveries that fail because of it."""
    with suppress(Damaged, PepperMissing):
        if revision is not None:
            return tx.jobs.definition(revision).notify[position].name
    return None


def last_tried(
    tx: Tx, caller: Staff, name: str, runs: int
) -> Sequence[tuple[Receiver, Delivery | None]]:
    """Each receiver of a job, with the newest delivery that was tried in its last *runs*."""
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
        (receiver, notifier.send(receiver, outbox.new_event_id(), payload))
        for receiver, payload in samples
    ]
    if working := [receiver for receiver, result in results if result.delivered]:
        store.write(_switch_on, caller, job, working)
    return results


def try_own(notifier: Notifier, own: Sequence[AlertReceiver]) -> Results:
    """Send a sample to each receiver in the setting `notify`."""
    if not own:
        raise Invalid("The setting 'notify' has no receiver. To test a job's, name the job.")
    payload = alerts.sample(None).to_json()
    return [(each, notifier.send(each, outbox.new_event_id(), payload)) for each in own]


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


def _switch_on(tx: Tx, caller: LocalPrincipal, job: Job, working: Sequence[Receiver]) -> None:
    """Resume sending to those that once answered 410 Gone."""
    authorize(tx, caller, Action.DEFINE_JOBS)
    for receiver in working:
        if gone := tx.conditions.lock(ConditionKind.GONE, tx.deliveries.destination(receiver).key):
            tx.conditions.remove(gone)
            facts = {"resumedReceiver": receiver.origin}
            tx.audit.add(audit.event(caller, tx.now, "job.update", job.name, None, facts, job.id))
