import asyncio
import os
import subprocess
import sys
import threading

import pytest

from oncegate.adapters.threads import Pool
from oncegate.domain.errors import Unavailable


def test_work_keeps_its_place_even_if_no_one_waits_for_it():
    pool, started, release = Pool("test", threads=1, room=1), threading.Event(), threading.Event()

    async def scene():
        waiter = asyncio.create_task(pool.run(lambda: (started.set(), release.wait(60))))
        await asyncio.to_thread(started.wait)
        waiter.cancel()
        await asyncio.wait([waiter])
        with pytest.raises(Unavailable):
            await pool.run(int)

    try:
        asyncio.run(scene())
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
