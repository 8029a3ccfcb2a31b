"""What sends the deliveries of the outbox, with one module for each kind of receiver."""

from typing import assert_never

from oncegate.adapters.notifiers import alert, webhook
from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.alerts.alerts import Alert
from oncegate.domain.alerts.deliveries import SendResult
from oncegate.domain.jobs.receivers import AlertReceiver, Receiver, Webhook
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret


class NetworkNotifier:
    def __init__(self, public_url: str | None = None, deadline: float | None = None) -> None:
        """*deadline* replaces the seconds that each kind of receiver is given for one try."""
        self._public_url, self._deadline = public_url, deadline
        self._sender = alert.Sender()

    def send(self, receiver: Receiver, event_id: str, payload: str, /) -> SendResult:
        try:
            match receiver:
                case Webhook():
                    return webhook.post(receiver, event_id, payload, self._deadline)
                case AlertReceiver():
                    content = Alert.from_json(payload)
                    return alert.send(
                        self._sender, receiver, content, self._public_url, self._deadline
                    )
                case _:
                    assert_never(receiver)
        except Exception as error:
            return _failed(error)

    def ping(self, url: Secret, /) -> SendResult:
        try:
            return webhook.get(url, self._deadline)
        except Exception as error:
            return _failed(error)

    def close(self) -> None:
        self._sender.close()


def problem(receiver: Receiver) -> str | None:
    """Why this process could not send to the receiver, as far as that shows without sending."""
    try:
        if isinstance(receiver, Webhook):
            webhook.signing_key(receiver)
        else:
            alert.address(receiver)
    except Failure as failure:
        return failure.reason
    return None


def _failed(error: Exception) -> SendResult:
    if isinstance(error, Failure):
        return SendResult(False, error.reason)
    # The error's own text is left out, because it can quote the URL.
    kind = type(error).__name__
    return SendResult(
        False, message("request_not_made", "The request could not be made: %(kind)s.", kind=kind)
    )
