import asyncio
import os
import subprocess
import sys
import threading

import pytest

from oncegate.adapters.threads import Pool
from oncegate.domain.errors import RateLimited, Unavailable
from tests.support.waiting import eventually


def test_work_keeps_its_place_even_if_no_one_waits_for_it():
    pool, started, release = Pool("test", threads=1, room=1), threading.Event(), threading.Event()

    async def scenario():
        waiter = asyncio.create_task(pool.run(lambda: (started.set(), release.wait(60))))
        await asyncio.to_thread(started.wait)
        waiter.cancel()
        await asyncio.wait([waiter])
        with pytest.raises(Unavailable):
            await pool.run(int)

    try:
        asyncio.run(scenario())
    finally:
        release.set()


def test_closing_ends_the_threads_and_a_later_call_starts_others():
    pool = Pool("test", threads=1, room=2)
    thread = asyncio.run(pool.run(threading.current_thread))
    pool.close()
    thread.join(60)
    assert not thread.is_alive()
    assert asyncio.run(pool.run(os.getpid)) == os.getpid()


FORK = """
import asyncio, os
from oncegate.adapters.threads import Pool

pool = Pool("test", threads=1, room=2)
asyncio.run(pool.run(int))
if os.fork() == 0:
    print(asyncio.run(asyncio.wait_for(pool.run(str, "in the child"), 30)), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_forked_child_gets_threads_of_its_own():
    assert subprocess.check_output([sys.executable, "-c", FORK], text=True) == "in the child\n"


def test_keys_take_turns():
    pool, release, order = Pool("test", threads=1, room=20), threading.Event(), []
    pool.submit(lambda: release.wait(60))
    calls = [pool.submit(lambda key=key: order.append(key), key) for key in "aaabbc"]
    release.set()
    for call in calls:
        call.result(60)
    assert "".join(order) == "abcaba"


def test_one_key_gets_half_of_the_threads_and_of_the_room_while_others_are_served():
    pool, release = Pool("test", threads=4, room=8), threading.Event()
    flood = [pool.submit(lambda: release.wait(60), "noisy") for _ in range(4)]
    try:
        with pytest.raises(RateLimited):
            asyncio.run(pool.run_for("noisy", int))
        eventually(lambda: flood[1].running())
        assert asyncio.run(pool.run_for("quiet", str, 7)) == "7"
        assert [call.running() for call in flood] == [True, True, False, False]
    finally:
        release.set()
    assert all(call.result(60) for call in flood)
    assert asyncio.run(pool.run_for("noisy", int)) == 0


def test_a_call_that_has_waited_too_long_is_not_run():
    ran = []
    with pytest.raises(Unavailable, match="too far behind"):
        asyncio.run(Pool("test", threads=1, room=1, patience=-1).run(ran.append, 1))
    assert ran == []
