"""Alertmanager and Grafana resend a whole group of alerts whenever one of them changes.

Each alert is therefore treated as a separate event, so that only the changed ones start jobs.
"""

from collections.abc import Sequence

from oncegate.domain.errors import Invalid
from oncegate.domain.hooks.hook_bodies import parse
from oncegate.domain.hooks.providers.base import HookEvent, Post, key_of, text_at
from oncegate.domain.hooks.providers.bearer import Bearer
from oncegate.domain.lookups import Lookup
from oncegate.domain.messages import message

MAX_ALERTS = 1000


class Alertmanager(Bearer):
    def events(self, post: Post) -> Sequence[HookEvent]:
        body = parse(post.body)
        alerts = Lookup("alerts").find(body)
        if not isinstance(alerts, list) or not 0 < len(alerts) <= MAX_ALERTS:
            raise Invalid(
                message(
                    "hook_alert_count",
                    "The body must list 1 to %(most)s alerts; use smaller groups.",
                    most=MAX_ALERTS,
                )
            )
        events = (_event(body, alert) for alert in alerts)
        return list({event.key: event for event in events}.values())


def _event(body: object, alert: object) -> HookEvent:
    identity = [text_at(alert, field) for field in ("fingerprint", "startsAt", "status")]
    if not all(identity):
        raise Invalid(
            message("hook_alert_fields", "An alert lacks its fingerprint, startsAt or status.")
        )
    key = key_of(" ".join(map(str, identity)), b"")
    return HookEvent(key, text_at(alert, "status"), {"body": body, "alert": alert})
