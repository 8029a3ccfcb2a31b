"""What sends the deliveries of the outbox, and what can be known of a receiver beforehand."""

from collections.abc import Iterable

from oncegate.domain.errors import Misconfigured
from oncegate.domain.jobs.receivers import AlertReceiver, Receiver
from oncegate.ports.notifier import Notifier


def notifier(public_url: str | None) -> Notifier:
    from oncegate.adapters.notifiers import NetworkNotifier

    return NetworkNotifier(public_url)


def require_extra(receivers: Iterable[Receiver]) -> None:
    """Refuse receivers of alerts if what sends them is not installed. It does not load it."""
    if any(isinstance(receiver, AlertReceiver) for receiver in receivers):
        from oncegate.adapters.notifiers import alert

        if not alert.installed():
            raise Misconfigured(alert.MISSING_EXTRA)


def remarks(receivers: Iterable[Receiver]) -> list[str]:
    """A sentence for each secret or extra that this process would lack when it came to send."""
    from oncegate.adapters.notifiers import problem

    return list(dict.fromkeys(filter(None, map(problem, receivers))))


def own_receiver(value: object) -> AlertReceiver:
    """Read one entry of the setting `notify`."""
    from oncegate.adapters.jobfile import notify

    return value if isinstance(value, AlertReceiver) else notify.own_receiver(value)
