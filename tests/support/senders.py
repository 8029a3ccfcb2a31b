"""Requests as each kind of sender makes them, signed by its own library where it has one."""

import hmac
import json
import uuid


def github(secret, body, now=None, event="push"):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return {
        "x-hub-signature-256": f"sha256={signature}",
        "x-github-event": event,
        "x-github-delivery": str(uuid.uuid4()),
        "content-type": "application/json",
    }


def gitea(secret, body, now=None):
    return github(secret, body) | {"x-gitea-event": "push"}


def stripe(secret, body, now):
    from stripe import WebhookSignature

    seconds = int(now.timestamp())
    signature = WebhookSignature._compute_signature(f"{seconds}.{body.decode()}", secret)
    return {"stripe-signature": f"t={seconds},v1={'0' * 64},v1={signature},v0=unused"}


def slack(secret, body, now):
    from slack_sdk.signature import SignatureVerifier

    seconds = str(int(now.timestamp()))
    signature = SignatureVerifier(secret).generate_signature(timestamp=seconds, body=body)
    return {"x-slack-request-timestamp": seconds, "x-slack-signature": signature}


def standard(secret, body, now, sender_id=None, prefix="webhook"):
    from svix.webhooks import Webhook

    if sender_id is None:
        sender_id = f"msg_{hmac.digest(b'', body, 'md5').hex()}"
    signature = Webhook(secret).sign(sender_id, now, body.decode())
    return {
        f"{prefix}-id": sender_id,
        f"{prefix}-timestamp": str(int(now.timestamp())),
        f"{prefix}-signature": f"v1,b3RoZXI= {signature}",
    }


def bearer(secret, body, now=None):
    return {"authorization": f"Bearer {secret}"}


SIGNERS = {
    "github": github,
    "gitea": gitea,
    "gitlab": standard,
    "gitlab-token": lambda secret, body, now: {"x-gitlab-token": secret},
    "stripe": stripe,
    "slack": slack,
    "standard": standard,
    "alertmanager": bearer,
    "bearer": bearer,
}


def alerts(*fingerprints, status="firing"):
    start = "2027-01-04T08:00:00Z"
    each = [{"fingerprint": str(f), "startsAt": start, "status": status} for f in fingerprints]
    return {"alerts": each}


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


class Sender:
    """Posts to one hook, through an HTTP client."""

    def __init__(self, http, hook, clock):
        self.http, self.hook, self.clock = http, hook, clock

    def post(self, body, headers=None, secret=None, **options):
        body, sign = encoded(body), SIGNERS[self.hook.provider]
        signed = sign(secret or self.hook.secret, body, self.clock(), **options)
        return self.http.post(self.hook.path, content=body, headers=signed | (headers or {}))

    def outcome(self, body, headers=None, **options):
        answer = self.post(body, headers, **options)
        assert answer.status_code == 200, answer.text
        return answer.json()["data"]["outcome"]
