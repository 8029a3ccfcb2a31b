from datetime import timedelta
from functools import partial

import pytest

from oncegate import Gate
from oncegate.domain.access.host_replies import (
    MAX_ANSWER,
    RequestFingerprint,
    StoredResponse,
    json_content,
)
from oncegate.domain.access.principals import NOWHERE, AdminPrincipal
from oncegate.domain.errors import (
    InProgress,
    InvalidToken,
    KeyReused,
    OutcomeUnknown,
    Unauthenticated,
    Unavailable,
)
from oncegate.domain.runs.idempotency import key_digest
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.ports.store import urgent
from oncegate.usecases.access import authentication, host_replies
from oncegate.usecases.access.host_replies import KeyLease
from oncegate.usecases.upkeep import retention
from tests.support.races import at_once

pytestmark = pytest.mark.both_databases

CREATED = StoredResponse(201, ((b"location", b"/orders/1"), (b"x-note", b"caf\xe9")), b"one\ntwo\0")
INSTANT = timedelta(milliseconds=1)


class Desk:
    """One caller, at one route."""

    def __init__(self, runtime):
        self.runtime, self.gate = runtime, Gate(runtime)
        self.caller = self.service("till")

    def service(self, name):
        token = Secret(self.gate.tokens.create(name, scopes="metrics:read").token)
        return self.runtime.store.read(
            authentication.admit_service, self.runtime.keyring, token, NOWHERE
        )[0]

    def device(self):
        issued = self.gate.devices.issue("scanner")
        secret = Secret(issued.secret)
        return self.runtime.store.read(authentication.admit_device, secret, issued.id, NOWHERE)[0]

    def question(self, caller=None, method="POST", path="/", key="key-0001", query=(), body=b""):
        return RequestFingerprint.of(
            caller or self.caller, method, path, key_digest(key), query, body
        )

    def begin(self, holder="first", rerun=False, caller=None, **request):
        runtime, caller = self.runtime, caller or self.caller
        asked = self.question(caller, **request), holder, rerun
        return runtime.store.write(
            host_replies.begin, caller, runtime.keyring, runtime.policy, *asked
        )

    def renew(self, *turns):
        self.runtime.store.write(host_replies.renew, self.runtime.policy, turns)

    def finish(self, turn, answer=CREATED):
        self.runtime.store.write(
            host_replies.finish, self.runtime.keyring, self.runtime.policy, turn, answer
        )

    def fail(self, turn):
        self.runtime.store.write(host_replies.fail, self.runtime.policy, turn)

    def stored(self, turn):
        return self.runtime.store.write(lambda tx: tx.replies.lock(turn.key_digest))


@pytest.fixture
def desk(runtime):
    return Desk(runtime)


@pytest.mark.parametrize("rerun", [False, True])
def test_a_repeat_gets_the_first_answer(desk, rerun):
    desk.finish(desk.begin())
    assert desk.begin("second", rerun) == CREATED


def test_cookies_are_not_kept(desk):
    cookies = (b"set-cookie", b"a=1"), (b"Set-Cookie", b"b=2")
    desk.finish(desk.begin(), replace(CREATED, headers=(*cookies, *CREATED.headers)))
    assert desk.begin() == CREATED


def test_the_answer_is_sealed_and_bound_to_its_row(desk, runtime):
    mine, other = desk.begin(), desk.begin(key="key-0002")
    desk.finish(mine)
    desk.finish(other)
    pepper_id, sealed = desk.stored(mine).sealed
    assert CREATED.body not in sealed
    moved = replace(desk.stored(other), sealed=(pepper_id, sealed))
    runtime.store.write(lambda tx: tx.replies.save(moved))
    with pytest.raises(Unavailable, match="damaged"):
        desk.begin(key="key-0002")


def test_a_fingerprint_cannot_be_guessed_without_the_key(desk):
    assert desk.question().fingerprint != desk.question(key="key-0002").fingerprint


@pytest.mark.parametrize("other", [{"body": b"x"}, {"query": [("a", "1")]}])
@pytest.mark.parametrize("end", [lambda desk, turn: None, Desk.finish, Desk.fail])
def test_another_request_may_not_use_the_key(desk, end, other):
    end(desk, desk.begin())
    with pytest.raises(KeyReused, match="another query or body"):
        desk.begin("second", rerun=True, **other)


def test_the_order_of_names_in_a_query_does_not_count_but_that_of_values_does(desk):
    a1, a2, b = ("a", "1"), ("a", "2"), ("b", "0")
    assert desk.question(query=[a1, b, a2]) == desk.question(query=[b, a1, a2])
    assert desk.question(query=[a1, a2]) != desk.question(query=[a2, a1])


def test_json_is_compared_by_what_it_says():
    assert json_content(b'{"a":1,"b":{"c":"\\u00e9","d":[]}}') == json_content(
        '\ufeff{ "b": {"d": [], "c": "é"},\r\n "a": 1 }'.encode()
    )
    different = [b"0.1", b"0.10000000000000000001", b"1", b'"1"', b"true", b"{}", b"[]", b"[1,2]"]
    different += [b"[2,1]", b'{"a":1}', b'[["a",1]]', b"{", b"}", b"\xff", b"[" * 100_000]
    different += [b"1e99999999999999999999999"]
    assert len({json_content(body) for body in different}) == len(different)


def test_a_key_belongs_to_one_caller_method_and_path(desk):
    device = desk.device()
    others = [
        {},
        {"key": "key-0002"},
        {"method": "PUT"},
        {"path": "/other"},
        {"caller": desk.service("other")},
        {"caller": replace(desk.caller, tenant="other")},
        {"caller": device},
        {"caller": replace(device, username="bea")},
    ]
    assert len({desk.begin(**each).key_digest for each in others}) == len(others)


def test_tokens_of_one_account_share_their_keys(desk):
    desk.finish(desk.begin())
    assert desk.begin(caller=desk.service("till")) == CREATED


def test_a_credential_that_has_ended_is_given_nothing(desk):
    device = desk.device()
    for caller in (desk.caller, device):
        desk.finish(desk.begin(caller=caller))
    desk.gate.tokens.revoke(desk.caller.key_id)
    desk.gate.devices.revoke(device.device_id)
    for caller in (desk.caller, device):
        with pytest.raises(InvalidToken):
            desk.begin(caller=caller)
    with pytest.raises(Unauthenticated):
        desk.begin(caller=AdminPrincipal("default", "ada", frozenset(), bytes(32), NOWHERE))


def test_a_run_is_in_progress_until_its_lease_ends_and_then_unknown(desk, runtime, clock):
    desk.begin()
    clock.now += runtime.policy.lease - INSTANT
    with pytest.raises(InProgress):
        desk.begin("second", rerun=True)
    clock.now += INSTANT
    with pytest.raises(OutcomeUnknown, match="may have taken effect"):
        desk.begin("second")


@pytest.mark.parametrize("gate_settings", [{"idempotency_ttl": "1s"}])
def test_heartbeats_keep_runs_in_progress_past_any_ttl(desk, runtime, clock):
    keys = "key-0001", "key-0002"
    turns = [desk.begin(key=key) for key in keys]
    for _ in range(3):
        clock.advance("29s")
        assert retention.purge(runtime.store, runtime.blobs, runtime.policy) == 0
        desk.renew(KeyLease(bytes(32), "gone"), *turns)
    for key in keys:
        with pytest.raises(InProgress):
            desk.begin("second", key=key)


def test_a_failure_is_unknown_at_once_and_a_late_heartbeat_does_not_revive_it(desk):
    desk.fail(turn := desk.begin())
    desk.renew(turn)
    with pytest.raises(OutcomeUnknown, match="may have taken effect"):
        desk.begin("second")
    assert desk.begin("second", rerun=True) == KeyLease(turn.key_digest, "second")


def test_a_late_answer_is_kept_if_no_one_took_over(desk, clock):
    turn = desk.begin()
    clock.advance("1h")
    desk.finish(turn)
    assert desk.begin("second") == CREATED


@pytest.mark.parametrize("late", [Desk.finish, Desk.fail, Desk.renew])
def test_a_run_that_was_taken_over_changes_nothing(desk, clock, late):
    first = desk.begin()
    clock.advance("30s")
    second = desk.begin("second", rerun=True)
    before = desk.stored(second)
    clock.advance("1s")
    late(desk, first)
    assert desk.stored(second) == before
    desk.finish(second, answer := StoredResponse(204, (), b""))
    assert desk.begin("third") == answer


@pytest.mark.parametrize("late", [Desk.fail, Desk.renew])
def test_an_answer_is_final(desk, late):
    desk.finish(turn := desk.begin())
    late(desk, turn)
    assert desk.begin("second", rerun=True) == CREATED


@pytest.mark.parametrize(
    "answer",
    [
        None,
        StoredResponse(200, (), bytes(MAX_ANSWER + 1)),
        StoredResponse(200, ((b"a", bytes(MAX_ANSWER)),), b""),
    ],
    ids=["stream", "body", "headers"],
)
def test_an_answer_that_cannot_be_kept_never_causes_another_run(desk, answer):
    desk.finish(desk.begin(), answer)
    with pytest.raises(OutcomeUnknown, match="streamed or too large"):
        desk.begin("second", rerun=True)


def test_an_answer_of_the_largest_size_is_kept(desk):
    desk.finish(desk.begin(), answer := StoredResponse(200, (), bytes(1024 * 1024)))
    assert desk.begin("second") == answer


def test_a_key_is_free_again_a_ttl_after_its_answer(desk, runtime, clock):
    turn = desk.begin()
    clock.advance("10s")
    desk.finish(turn)
    clock.now += runtime.policy.idempotency_ttl - INSTANT
    assert desk.begin("second") == CREATED
    clock.now += INSTANT
    assert desk.begin("second", body=b"new") == KeyLease(turn.key_digest, "second")
    with pytest.raises(InProgress):
        desk.begin("third", body=b"new")


def test_a_crashed_run_stays_unknown_for_a_ttl(desk, runtime, clock):
    turn = desk.begin()
    clock.now += runtime.policy.lease + runtime.policy.idempotency_ttl - INSTANT
    with pytest.raises(OutcomeUnknown):
        desk.begin("second")
    clock.now += INSTANT
    assert desk.begin("second") == KeyLease(turn.key_digest, "second")


def test_only_what_has_expired_is_purged(desk, runtime, clock):
    desk.finish(old := desk.begin())
    clock.advance("1s")
    desk.finish(new := desk.begin(key="key-0002"))
    clock.now += runtime.policy.idempotency_ttl - timedelta(seconds=1)
    assert retention.purge(runtime.store, runtime.blobs, runtime.policy) == 1
    assert (desk.stored(old), desk.stored(new).holder) == (None, "first")


def test_a_pepper_is_in_use_while_an_answer_needs_it(desk, runtime, clock):
    desk.finish(desk.begin())
    desk.gate.tokens.revoke(desk.caller.key_id)
    assert runtime.store.read(lambda tx: tx.peppers.in_use(runtime.keyring.newest()))
    clock.advance("24h")
    assert not runtime.store.read(lambda tx: tx.peppers.in_use(runtime.keyring.newest()))


@pytest.mark.parametrize("after_a_failure", [False, True])
def test_of_racing_requests_one_runs(desk, after_a_failure):
    if after_a_failure:
        desk.fail(desk.begin())
    results = at_once(*(partial(desk.begin, f"run {n}", rerun=True) for n in range(8)))
    assert sorted(type(each).__name__ for each in results) == ["InProgress"] * 7 + ["KeyLease"]


def test_a_backlog_of_new_requests_cannot_cost_a_lease():
    bodies = host_replies.begin, host_replies.renew, host_replies.finish, host_replies.fail
    assert [urgent.is_on(body) for body in bodies] == [False, True, True, True]
