"""Webhooks, as the Standard Webhooks specification has them, and heartbeats."""

import asyncio
import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from oncegate.adapters.outbound.environment import reveal
from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.alerts.deliveries import SendResult
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.jobs.targets import FromEnv, origin
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret

DEADLINE = 10.0


def post(webhook: Webhook, event_id: str, payload: str, deadline: float | None) -> SendResult:
    import standardwebhooks

    now, signer = datetime.now(UTC), standardwebhooks.Webhook(signing_key(webhook))
    headers = {
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(event_id, now, payload),
    }
    return _send("POST", webhook.url, headers, payload, deadline or DEADLINE)


def get(url: Secret, deadline: float | None) -> SendResult:
    return _send("GET", url, {}, "", deadline or DEADLINE)


def signing_key(webhook: Webhook) -> bytes:
    text = reveal(FromEnv(webhook.secret_env)).strip().removeprefix("whsec_").rstrip("=")
    # The library skips what is not base64, and would sign with a key that no receiver has.
    with suppress(ValueError):
        if key := base64.b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    raise Failure(
        message(
            "webhook_key_malformed",
            "The variable %(name)s must hold whsec_ and then a key in base64.",
            name=webhook.secret_env,
        )
    )


def no_answer(receiver: str, deadline: float) -> Failure:
    return Failure(
        message(
            "receiver_silent",
            "%(receiver)s did not answer within %(seconds)ss.",
            receiver=receiver,
            seconds=f"{deadline:g}",
        )
    )


def _send(
    method: str, url: Secret, headers: Mapping[str, str], body: str, deadline: float
) -> SendResult:
    from oncegate.adapters.outbound.request import request, require_success

    async def exchange() -> SendResult:
        async with asyncio.timeout(deadline), request(method, url, headers, body=body) as answer:
            status = answer.status_code  # The body says nothing more, so it is not read.
        try:
            require_success(url, answer)
        except Failure as refusal:
            wait = _retry_after(answer.headers.get("Retry-After", ""))
            return SendResult(False, refusal.reason, status == HTTPStatus.GONE, wait)
        return SendResult(
            True,
            message(
                "receiver_answered",
                "%(receiver)s answered %(status)s.",
                receiver=origin(url),
                status=status,
            ),
        )

    try:
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            return runner.run(exchange())
    except TimeoutError:
        raise no_answer(origin(url), deadline) from None


def _retry_after(header: str) -> timedelta:
    """The header gives either a number of seconds or a date (RFC 9110, section 10.2.3)."""
    from email.utils import parsedate_to_datetime

    if re.fullmatch(r"[0-9]{1,9}", header):
        return timedelta(seconds=int(header))
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).replace(tzinfo=UTC) - datetime.now(UTC)
    return timedelta()
