"""Webhooks, signed by the Standard Webhooks scheme."""

import asyncio
import base64
from contextlib import suppress
from datetime import UTC, datetime

from oncegate.adapters.outbound.environment import reveal
from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.receivers import Webhook
from oncegate.domain.targets import FromEnv, origin


class WebhookNotifier:
    def __init__(self, deadline: float = 10.0) -> None:
        """*deadline* is the seconds that one delivery may take in all."""
        self._deadline = deadline

    def send(self, webhook: Webhook, event_id: str, payload: str, /) -> str | None:
        try:
            headers = _signed(_key(webhook.secret_env), event_id, payload)
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                runner.run(self._post(webhook, headers, payload))
        except Failure as failure:
            return str(failure)
        except TimeoutError:
            return f"{origin(webhook.url)} did not answer within {self._deadline:g}s."
        except Exception as error:
            return f"The request could not be made: {type(error).__name__}."
        return None

    async def _post(self, webhook: Webhook, headers: dict[str, str], payload: str) -> None:
        from oncegate.adapters.outbound.request import request, require_success

        async with (
            asyncio.timeout(self._deadline),
            request("POST", webhook.url, headers, body=payload) as answer,
        ):
            pass  # the body says nothing that the status does not
        require_success(webhook.url, answer)


def _key(variable: str) -> bytes:
    text = reveal(FromEnv(variable)).strip().removeprefix("whsec_").rstrip("=")
    # The library skips what is not base64, and would sign with a key that no receiver has.
    with suppress(ValueError):
        if key := base64.b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    raise Failure(f"The variable {variable} must hold whsec_ and then a key in base64.")


def _signed(key: bytes, event_id: str, payload: str) -> dict[str, str]:
    import standardwebhooks

    now = datetime.now(UTC)
    return {
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(key).sign(event_id, now, payload),
    }
