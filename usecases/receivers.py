"""Trying receivers out."""

from collections.abc import Sequence

from oncegate.domain import alerts, audit, payloads
from oncegate.domain.authorization import Action
from oncegate.domain.conditions import ConditionKind
from oncegate.domain.deliveries import SendResult
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import Job
from oncegate.domain.principals import LocalPrincipal
from oncegate.domain.receivers import AlertReceiver, Receiver, Webhook
from oncegate.ports.notifier import Notifier
from oncegate.ports.store import Store
from oncegate.ports.transaction import Tx
from oncegate.usecases import jobs, outbox
from oncegate.usecases.authorization import authorize

Results = Sequence[tuple[Receiver, SendResult]]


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
