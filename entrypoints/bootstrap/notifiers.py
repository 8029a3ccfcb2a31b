"""What sends the deliveries of the outbox."""

from oncegate.ports.notifier import Notifier


def notifier() -> Notifier:
    from oncegate.adapters.notifiers.webhook import WebhookNotifier

    return WebhookNotifier()
