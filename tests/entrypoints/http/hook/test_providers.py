"""Each kind of sender: its proof, its event, and how a repeat is known."""

from datetime import timedelta
from urllib.parse import urlencode

import gidgethub.sansio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.hooks.hook_bodies import unwrapped
from oncegate.domain.hooks.providers import PROVIDERS
from tests.support import senders
from tests.support.senders import SIGNERS, Sender, alerts, encoded
from tests.support.waiting import eventually

EVENTS = {
    "github": ("push", lambda n: {"after": n}),
    "gitea": ("push", lambda n: {"after": n}),
    "gitlab": ("push", lambda n: {"object_kind": "push", "after": n}),
    "gitlab-token": ("push", lambda n: {"object_kind": "push", "after": n}),
    "stripe": ("invoice.paid", lambda n: {"id": f"evt_{n}", "type": "invoice.paid"}),
    "slack": (
        "app_mention",
        lambda n: {
            "type": "event_callback",
            "event_id": f"Ev{n}",
            "event": {"type": "app_mention"},
        },
    ),
    "standard": ("user.created", lambda n: {"type": "user.created", "data": n}),
    "alertmanager": ("firing", alerts),
    "bearer": (None, lambda n: {"n": n}),
}


@pytest.fixture
def sender(gate, apply, http, clock):
    apply('[jobs.a]\ncommand = "true"\non = { hook = "shop" }')
    return lambda provider, **more: Sender(
        http, gate.hooks.create("shop", provider=provider, **more), clock
    )


def outcomes(gate):
    return [each.outcome for each in reversed(gate.hooks.deliveries("shop"))]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_two_events_in_one_second_start_two_and_a_repeat_starts_none(gate, sender, provider):
    shop, (event, body) = sender(provider), EVENTS[provider]
    assert [shop.post(body(n)).status_code for n in (1, 2, 1)] == [200] * 3
    assert outcomes(gate) == ["started", "started", "repeat"]
    assert {each.event for each in gate.hooks.deliveries("shop")} == {event}
    started = [(each.cause, each.trigger_type, each.actor) for each in gate.executions.list()]
    assert started == [("hook", "OPEN_API", "hook:shop")] * 2


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_wrong_proof_gets_one_401_and_leaves_only_a_count(gate, http, clock, sender, provider):
    shop, other = sender(provider), gate.hooks.create("other", provider=provider)
    body, sign, now = encoded(EVENTS[provider][1](1)), SIGNERS[provider], clock()
    right, events = sign(shop.hook.secret, body, now), len(gate.audit.list())
    wrong = [(body, {}), (body, sign(other.secret, body, now)), (body, [*right.items()] * 2)]
    wrong.append((body, dict.fromkeys(right, b"\xff")))
    if PROVIDERS[provider].signs_body:
        wrong.append((body.replace(b"1", b"2"), right))
    if provider in ("gitlab", "stripe", "slack", "standard"):
        times = (now + timedelta(seconds=offset) for offset in (-301, 301))
        wrong += [(body, sign(shop.hook.secret, body, time)) for time in times]
    answers = [http.post(shop.hook.path, content=body, headers=sent) for body, sent in wrong]
    assert len(gate.audit.list()) == events
    gate.hooks.revoke("shop")
    for path in shop.hook.path, "/hooks/" + "0" * 32, "/hooks/%00":
        answers.append(http.post(path, content=body, headers=right))
    seen = {(each.status_code, each.json()["message"], each.json()["detail"]) for each in answers}
    assert seen == {(401, "invalid_credentials", "The credentials are not valid.")}
    assert (gate.executions.list(), outcomes(gate)) == ([], [])
    if provider == "stripe":  # The count is written a second later, so only one case waits.
        eventually(lambda: gate.hooks.list()[1].wrong_proofs == len(wrong) + 1)


def test_the_example_in_githubs_manual_is_proven(http, sender):
    shop = sender("github", secret="It's a Secret to Everybody")
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers = {"X-Hub-Signature-256": signature}
    assert http.post(shop.hook.path, content=b"Hello, World!", headers=headers).status_code == 200


def test_what_gidgethub_accepts_starts_a_job_as_json_or_as_a_form(gate, http, sender):
    hook = sender("github").hook
    form = urlencode({"payload": '{"after": "b + c"}'}).encode()
    for body, kind in (b'{"after": "a"}', "json"), (form, "x-www-form-urlencoded"):
        headers = senders.github(hook.secret, body) | {"content-type": f"application/{kind}"}
        assert gidgethub.sansio.Event.from_http(headers, body, secret=hook.secret).event == "push"
        http.post(hook.path, content=body, headers=headers)
    assert outcomes(gate) == ["started", "started"]


def membership(action):
    """As in octokit/webhooks' examples, which hold no time and no id of the event."""
    member, team = {"login": "Codertocat", "id": 21031067}, {"name": "github", "id": 3253328}
    return {"action": action, "scope": "team", "member": member, "team": team}


def test_a_github_event_whose_body_recurs_starts_once_for_each_delivery_id(sender):
    shop = sender("github")

    def outcome(action, delivery, event="membership"):
        return shop.outcome(membership(action), {"x-github-delivery": delivery}, event=event)

    happened = ("removed", "1"), ("added", "2"), ("removed", "3")
    assert [outcome(*each) for each in happened] == ["started"] * 3
    assert [outcome(*each) for each in happened] == ["repeat"] * 3
    assert [outcome("removed", "4", event) for event in ("push", "member")] == ["repeat"] * 2


@pytest.mark.parametrize("first", ["push", "membership", "organization"])
def test_a_recorded_push_starts_once_whatever_headers_it_is_sent_with(sender, first):
    shop, push = sender("github"), {"ref": "refs/heads/main", "after": "6113728f"}
    assert shop.outcome(push, event=first) == "started"
    events = "push", "membership", "organization"
    assert [shop.outcome(push, event=event) for event in events] == ["repeat"] * 3


def test_a_gitea_form_is_signed_over_its_payload_and_repeats_the_same_json(gate, http, sender):
    hook, payload = sender("gitea").hook, '{"text": "a=41 & 100% +é"}'.encode()
    form = urlencode({"payload": payload}).encode()
    for body in form, payload, form.replace(b"text", b"%74ext"):
        http.post(hook.path, content=body, headers=senders.gitea(hook.secret, payload))
    assert outcomes(gate) == ["started", "repeat", "repeat"]


@given(st.binary())
def test_a_payload_is_unwrapped_as_urllib_wraps_it(payload):
    assert unwrapped(urlencode({"payload": payload}).encode()) == payload


def test_the_content_type_cannot_make_signed_json_into_a_form(apply, sender):
    shop = sender("github")
    apply('[jobs.a]\ncommand = "true"\non = { hook = "shop", when = { "body.ref" = "main" } }')
    as_form = {"content-type": "application/x-www-form-urlencoded"}
    assert shop.outcome({"ref": "topic", "message": "=&ref=main&x="}, as_form) == "unmatched"


def test_slack_gets_its_challenge_back_and_nothing_for_a_command(gate, sender):
    shop = sender("slack")
    assert shop.post({"type": "url_verification", "challenge": "abc"}).text == "abc"
    for text in "one", "two":
        answer = shop.post(f"command=%2Fdeploy&trigger_id=1.2&text={text}".encode())
        assert (answer.status_code, answer.text) == (200, "")
    latest = [(each.event, each.outcome) for each in gate.hooks.deliveries("shop", limit=2)]
    assert latest == [("/deploy", "repeat"), ("/deploy", "started")]


def test_slacks_unsigned_probe_is_refused(gate, sender, http):
    assert http.post(sender("slack").hook.path, data={"ssl_check": "1"}).status_code == 401
    assert gate.hooks.deliveries("shop") == []


def test_stripe_is_known_by_its_id_a_month_later(sender, clock):
    shop = sender("stripe")
    assert shop.outcome({"id": "evt_1", "pending_webhooks": 2}) == "started"
    clock.advance("31d")
    assert shop.outcome({"id": "evt_1", "pending_webhooks": 1}) == "repeat"


def test_svix_names_are_read_and_the_id_decides(sender):
    shop = sender("standard")
    assert shop.outcome({}, sender_id="a", prefix="svix") == "started"
    assert shop.outcome({}, sender_id="b") == "started"
    assert shop.outcome({"other": 1}, sender_id="a") == "repeat"


@pytest.mark.parametrize("provider", ["bearer", "gitlab-token"])
def test_a_key_decides_and_a_bearers_body_only_for_five_minutes(sender, clock, provider):
    shop = sender(provider)
    assert [shop.outcome({}, {"Idempotency-Key": key}) for key in "ab"] == ["started"] * 2
    assert [shop.outcome(b""), shop.outcome(b"")] == ["started", "repeat"]
    clock.advance("5m")
    assert shop.outcome({"other": 1}, {"Idempotency-Key": "a"}) == "repeat"
    assert shop.outcome(b"") == ("started" if provider == "bearer" else "repeat")


def test_each_alert_starts_once_for_each_status(gate, sender):
    shop = sender("alertmanager")
    for body in alerts(1, 1), alerts(1, 2, 3), alerts(2, status="resolved"), {"alerts": [{}]}:
        shop.post(body)
    assert (outcomes(gate), len(gate.executions.list())) == (["started"] * 3 + ["refused"], 4)


def test_a_large_group_of_alerts_is_started_over_several_deliveries(gate, sender):
    shop, body = sender("alertmanager"), alerts(*range(150))
    assert (shop.post(body).status_code, len(gate.executions.list(limit=500))) == (503, 100)
    assert (shop.post(body).status_code, len(gate.executions.list(limit=500))) == (200, 150)
