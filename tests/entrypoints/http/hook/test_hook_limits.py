"""What one hook, or a stranger at it, can take from the others."""

import threading

import pytest

from oncegate.domain.errors import RateLimited
from oncegate.domain.hooks.hook_bodies import MAX_BODY
from oncegate.domain.hooks.providers import PROVIDERS
from oncegate.entrypoints.http.hook import door
from oncegate.entrypoints.http.hook.bodies import KEPT_FOR_SMALL, TOTAL, Body, BodyBudget
from oncegate.usecases.hooks.hook_deliveries import SMALL_BODY
from tests.support.asgi import GONE, ask
from tests.support.senders import Sender
from tests.support.waiting import eventually


@pytest.fixture
def shop(gate, http, clock):
    return Sender(http, gate.hooks.create("shop", provider="github"), clock)


def filled(budget, size):
    body = Body(budget)
    body.append(bytes(size))
    return body


def test_slow_senders_who_fill_the_memory_are_dropped_oldest_first():
    budget = BodyBudget()
    slow = [filled(budget, SMALL_BODY) for _ in range(TOTAL // SMALL_BODY)]
    assert len(filled(budget, 100).complete()) == 100
    assert budget.used <= TOTAL
    with pytest.raises(RateLimited):
        slow[0].append(b"more")
    assert len(slow[1].complete()) == SMALL_BODY


def test_large_bodies_that_wait_for_their_proof_leave_room_for_small_ones():
    budget = BodyBudget()
    for _ in range(4):
        filled(budget, (TOTAL - KEPT_FOR_SMALL) // 4).complete()
    with pytest.raises(RateLimited):
        filled(budget, SMALL_BODY + 1)
    assert len(filled(budget, SMALL_BODY).complete()) == SMALL_BODY


def test_every_way_out_gives_the_memory_back(gate, runtime, shop):
    assert shop.outcome(b'{"a": "' + b"a" * (MAX_BODY - 9) + b'"}') == "unmatched"
    assert shop.post({}, secret="wrong").status_code == 401
    assert ask(gate.app, "POST", shop.hook.path, body=[b"half", GONE]).status == 400
    assert ask(gate.app, "POST", shop.hook.path, body=[bytes(2**20)] * 26).status == 413
    budget = door._shared_by(runtime).budget
    assert (budget.used, budget.arriving) == (0, {})


def test_a_large_body_is_hashed_and_parsed_off_the_event_loop(shop, monkeypatch):
    threads, provider = [], PROVIDERS["github"]
    for name in "proves", "events":

        def watched(*arguments, method=getattr(provider, name)):  # noqa: B008
            threads.append(threading.current_thread().name)
            return method(*arguments)

        monkeypatch.setattr(provider, name, watched)
    shop.outcome({"text": "a" * SMALL_BODY})
    assert [name.startswith("oncegate-hooks") for name in threads] == [True, True]


@pytest.mark.parametrize("gate_settings", [{"hook_limit": 2}])
def test_only_its_own_proven_deliveries_use_up_a_hooks_limit(gate, http, clock, shop):
    other = Sender(http, gate.hooks.create("other", provider="github"), clock)
    assert [shop.post({}, secret="wrong").status_code for _ in range(3)] == [401] * 3
    answers = [shop.post({"n": n}) for n in range(3)]
    assert [each.status_code for each in answers] == [200, 200, 503]
    assert (answers[2].headers["Retry-After"], other.outcome({})) == ("60", "unmatched")
    eventually(lambda: gate.hooks.list()[1].busy_answers == 1)
    clock.advance("1m")
    assert shop.outcome({"n": 2}) == "unmatched"


def test_wrong_proofs_share_their_writes(runtime, shop, monkeypatch):
    writes = []
    monkeypatch.setattr(door, "WRITE_EVERY", 3600)
    monkeypatch.setattr(runtime.store, "write_later", lambda *arguments: writes.append(arguments))
    assert {shop.post({}, secret="wrong").status_code for _ in range(20)} == {401}
    assert len(writes) == 1
