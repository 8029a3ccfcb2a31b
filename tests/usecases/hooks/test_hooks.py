"""Hooks and their deliveries, through the door, on both databases."""

from functools import partial

import pytest

from oncegate import Conflict, Gate, Invalid, NotFound
from oncegate.domain.access.principals import NOWHERE
from oncegate.domain.errors import InvalidCredentials
from oncegate.domain.hooks.providers.base import Post
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.usecases.hooks import hook_deliveries, hook_proofs
from oncegate.usecases.upkeep import retention
from tests.support.races import at_once
from tests.support.senders import Sender, github

pytestmark = pytest.mark.both_databases

DEPLOY = """
[jobs.deploy]
command = "true"
params.commit = { required = true, pattern = "[0-9a-f]{4}" }
[[jobs.deploy.on]]
hook = "shop"
when = { event = "push", "body.ref" = ["refs/heads/main", { glob = "refs/tags/v*" }] }
params = { commit = { from = "body.after" } }
"""
ANY = '[jobs.any]\ncommand = "true"\non = { hook = "shop" }\n'
PUSH = {"ref": "refs/heads/main", "after": "beef"}


@pytest.fixture
def shop(gate, http, clock):
    return Sender(http, gate.hooks.create("shop", provider="github"), clock)


def verdicts(gate):
    return [(each.job, each.reason) for each in gate.hooks.deliveries("shop")[0].verdicts]


def purge(runtime):
    while retention.purge(runtime.store, runtime.blobs, runtime.policy):
        pass


def test_only_mapped_and_checked_values_reach_the_job_and_the_log_says_why(gate, apply, shop):
    assert (shop.outcome(PUSH), verdicts(gate)[0][1]) == (
        "unmatched",
        "No job subscribes to this hook.",
    )
    apply(DEPLOY)
    for change, outcome, reason in [
        (
            {"ref": "refs/heads/topic"},
            "unmatched",
            "The value at 'body.ref' does not match. "
            'Expected: "refs/heads/main" | "refs/tags/v*".',
        ),
        ({"after": "$(id)"}, "refused", "The parameter 'commit' must match the job's pattern."),
        ({"after": {"a": 1}}, "refused", "The parameter 'commit' must be of type string."),
        ({"after": None}, "refused", "The parameter 'commit' is required."),
        ({"after": "a" * 70_000}, "refused", "The values are longer than 65536 characters in all."),
        ({"ref": "refs/tags/v1", "more": "unmapped"}, "started", None),
    ]:
        assert (shop.outcome(PUSH | change), verdicts(gate)) == (outcome, [("deploy", reason)])
    [execution] = gate.executions.list()
    assert gate.executions.show(execution.id).params == {"commit": "beef"}
    assert gate.audit.list(actor="shop")[0].target == execution.id


@pytest.mark.parametrize(
    "body", [b"{", b'{"a": "\xff"}', b"text", b"[" * 10**5, b"[" + b"1," * 10**6], ids=len
)
def test_a_proven_body_that_cannot_be_read_is_answered_and_logged(gate, shop, body):
    assert shop.outcome(body) == "refused"
    assert verdicts(gate)[0][1].startswith("The body ")


def test_a_delivery_that_started_nothing_is_matched_again(gate, apply, shop):
    apply(DEPLOY)
    gate.jobs.disable("deploy")
    assert (shop.outcome(PUSH), verdicts(gate)) == ("refused", [("deploy", "The job is disabled.")])
    gate.jobs.enable("deploy")
    assert [shop.outcome(PUSH), shop.outcome(PUSH)] == ["started", "repeat"]


def test_a_github_body_and_its_first_event_outlast_retention(gate, runtime, clock, apply, shop):
    apply(DEPLOY)
    created = PUSH | {"ref_type": "branch"}
    assert [shop.outcome(PUSH), shop.outcome(created, event="create")] == ["started", "unmatched"]
    for wait in "31d", "800d":
        clock.advance(wait)
        purge(runtime)
        assert [shop.outcome(PUSH), shop.outcome(created, event="push")] == ["repeat"] * 2
    assert verdicts(gate) == [(None, "This body first arrived as another event.")]
    assert len(gate.hooks.deliveries("shop")) == 2
    gate.hooks.revoke("shop")
    assert runtime.store.write(lambda tx: tx.hook_deliveries.purge(tx.now, 10)) == 2


def test_other_events_are_forgotten_after_record_retention(gate, runtime, http, clock, apply):
    apply(ANY)
    shop = Sender(http, gate.hooks.create("shop", provider="gitlab-token"), clock)
    shop.post({})
    clock.advance("366d")
    assert runtime.store.write(lambda tx: tx.hook_deliveries.purge(tx.now, 10)) == 2
    assert shop.outcome({}) == "started"


@pytest.mark.parametrize("seen_before", [False, True])
def test_racing_repeats_start_one_execution(gate, apply, shop, seen_before):
    if seen_before:
        shop.post(PUSH)
    apply(DEPLOY)
    outcomes = at_once(*[partial(shop.outcome, PUSH)] * 12)
    assert (outcomes.count("started"), len(gate.executions.list())) == (1, 1)


def test_approval_overlap_and_pools_hold(gate, apply, shop):
    apply("""
        [defaults]
        command = "true"
        on = [{ hook = "shop" }, { hook = "shop", when = { event = "push" } }]
        [jobs.a]
        approval = { by = "ada" }
        [jobs.b]
        overlap = "queue"
        [jobs.c]
        pool = "db"
        [pools]
        db = 1
        """)
    shop.post({"n": 1})
    shop.post({"n": 2})
    waits = sorted(f"{each.job_name} {each.waiting_for}" for each in gate.executions.list())
    assert waits == ["a approval", "a approval", "b overlap", "b worker", "c pool", "c worker"]


def test_subscribers_follow_edits_and_stay_within_the_tenant(gate, runtime, apply, shop, tmp_path):
    apply(ANY + DEPLOY)
    setup = Setup(runtime.home, "other", runtime.setup.arguments, {}, runtime.setup.clock)
    with Gate(Runtime(setup).open(), worker=False) as other:
        other.jobs.apply(tmp_path / "jobs.toml")
        for name in "shop", shop.hook.id:
            with pytest.raises(NotFound):
                other.hooks.revoke(name)
        assert gate.hooks.list()[0].jobs == ["any", "deploy"]
        apply(ANY.replace("shop", "elsewhere"), prune=True)
        assert (shop.outcome(PUSH), gate.hooks.list()[0].jobs) == ("unmatched", [])


def test_an_event_that_matches_too_many_jobs_starts_none(gate, apply, shop):
    apply("".join(ANY.replace("any", f"j{n}") for n in range(101)))
    assert (shop.outcome(PUSH), gate.executions.list()) == ("refused", [])
    gate.jobs.disable("j0")
    assert len(shop.post(PUSH).json()["data"]["executionIds"]) == 100


def test_the_log_is_bounded_and_its_event_names_are_safe(gate, http, clock, monkeypatch):
    monkeypatch.setattr(hook_deliveries, "LOG_LENGTH", 3)
    shop = Sender(http, gate.hooks.create("shop", provider="gitlab-token"), clock)
    for event in *"abcd", "\0\ud800" + "e" * 200:
        shop.outcome({"object_kind": event})
    assert [each.event for each in gate.hooks.deliveries("shop")] == ["??" + "e" * 98, "d", "c"]


def test_rotation_ends_the_old_secret_at_once_or_after_the_overlap(gate, shop, clock):
    def working():
        return [shop.post({}, secret=each).status_code == 200 for each in secrets]

    secrets = [shop.hook.secret, gate.hooks.rotate("shop", overlap="1h").secret]
    assert working() == [True, True]
    secrets.append(gate.hooks.rotate("shop", overlap="1h").secret)
    assert working() == [False, True, True]
    clock.advance("1h")
    assert working() == [False, False, True]
    secrets.append(gate.hooks.rotate("shop").secret)
    assert working() == [False, False, False, True]
    assert [each.action for each in gate.audit.list()] == ["hook.rotate"] * 3 + ["hook.create"]


@pytest.mark.parametrize("end", ["revoke", "rotate"])
def test_a_delivery_that_was_proven_before_its_secret_ended_starts_nothing(
    gate, runtime, apply, shop, end
):
    apply(ANY)
    signed = github(shop.hook.secret, b"{}")
    post = Post([(name.encode(), value.encode()) for name, value in signed.items()], b"{}")
    caller = runtime.store.read(hook_proofs.find_keys, shop.hook.id).prove(post, NOWHERE)
    getattr(gate.hooks, end)("shop")
    with pytest.raises(InvalidCredentials):
        hook_deliveries._receive(runtime.store, runtime.patterns, caller, runtime.policy, post)
    assert (gate.executions.list(), gate.hooks.deliveries("shop")) == ([], [])


def test_a_job_that_is_edited_during_a_delivery_is_matched_again(
    gate, runtime, apply, shop, monkeypatch
):
    apply(DEPLOY)
    match = runtime.patterns.match

    def edit_meanwhile(checks):
        monkeypatch.undo()
        apply(DEPLOY.replace("main", "stable"))
        return match(checks)

    monkeypatch.setattr(runtime.patterns, "match", edit_meanwhile)
    assert (shop.outcome(PUSH), gate.executions.list()) == ("unmatched", [])


def test_a_name_is_free_again_once_its_hook_is_revoked(gate, apply, shop):
    apply(ANY)
    with pytest.raises(Conflict):
        gate.hooks.create("shop", provider="stripe")
    assert [(each.kind, each.id) for each in gate.access.who("any")] == [("hook", shop.hook.id)]
    assert gate.hooks.revoke("shop") == gate.hooks.revoke("shop")
    assert gate.access.who("any") == []
    with pytest.raises(Conflict):
        gate.hooks.rotate("shop")
    new = gate.hooks.create("shop", provider="GitHub")
    assert gate.hooks.rotate("shop").id == new.id != shop.hook.id


@pytest.mark.parametrize(
    ("name", "provider", "secret", "cause"),
    [
        ("a b", "github", None, "A hook's name"),
        ("a", "githb", None, "The provider 'githb' .* did you mean 'github'"),
        ("a", "github", "", "16 to 1000 characters"),
        ("a", "standard", "this is not base64 at all", "followed by base64"),
    ],
)
def test_bad_input_makes_no_hook(gate, name, provider, secret, cause):
    with pytest.raises(Invalid, match=cause):
        gate.hooks.create(name, provider=provider, secret=secret)
    assert gate.hooks.list() == []
