"""Large answers through plain ASGI, as a host's server would send them."""

import asyncio
import json

import pytest

from oncegate.domain.errors import Unavailable
from oncegate.entrypoints.http.core import large_answers
from oncegate.entrypoints.http.core.large_answers import AnswerBudget, LargeAnswer
from tests.support.hosts import bearer
from tests.support.working import ended, working

MB = 2**20


@pytest.fixture
def ask(gate, apply, tmp_path):
    """A function that asks for a long output with a token, and gives what is sent to `send`."""
    (tmp_path / "text").write_text('\0"é😀\\\n' * 50_000, "utf-8")
    apply('[jobs.long]\ncommand = "cat text"\nshare_output = true')
    with working(gate):
        execution = ended(gate, gate.trigger("long"))

    async def ask(issued, send):
        scope = {"type": "http", "method": "GET", "scheme": "http", "query_string": b""}
        scope["path"] = f"/openapi/v1/executions/{execution.id}"
        scope["headers"] = [(b"authorization", bearer(issued)["Authorization"].encode())]
        await gate.app(scope, None, send)

    return ask


def test_unread_answers_use_up_only_their_credentials_share(gate, ask, monkeypatch, tmp_path):
    monkeypatch.setattr(large_answers, "BUDGET", 4 * MB)
    greedy, quiet = (gate.tokens.create(n, scopes="executions:read", jobs="long") for n in "ab")

    async def read(issued):
        sent = asyncio.Queue()
        await ask(issued, sent.put)
        start, *parts = (sent.get_nowait() for _ in range(sent.qsize()))
        body = b"".join(part.get("body", b"") for part in parts)
        assert int(dict(start["headers"])[b"content-length"]) == len(body)
        return json.loads(body)

    async def scenario():
        statuses = asyncio.Queue()

        async def never_read(message):
            statuses.put_nowait(message["status"])
            await asyncio.Event().wait()

        unread = [asyncio.create_task(ask(greedy, never_read)) for _ in range(20)]
        assert {await statuses.get() for _ in unread} == {200, 503}
        assert (await read(quiet))["data"]["output"] == (tmp_path / "text").read_text("utf-8")
        assert (await read(greedy))["code"] == 503
        for task in unread:
            task.cancel()
        await asyncio.wait(unread)
        assert (await read(greedy))["code"] == 200

        monkeypatch.setattr(large_answers, "STALL_SECONDS", 0.01)
        await asyncio.wait_for(ask(greedy, never_read), 60)  # It gives up by itself.

    asyncio.run(scenario())


def test_a_tenant_with_many_credentials_leaves_room_for_another(monkeypatch):
    monkeypatch.setattr(large_answers, "BUDGET", 16 * MB)
    budget, answer = AnswerBudget(), LargeAnswer(bytes(MB), 200)
    for credential in range(11):
        budget.charge(("greedy", credential), answer, refusable=True)
    with pytest.raises(Unavailable):
        budget.charge(("greedy", "one more"), answer, refusable=True)
    budget.charge(("quiet", 0), answer, refusable=True)
