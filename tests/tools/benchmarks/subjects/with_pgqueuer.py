"""PgQueuer on asyncpg and uvloop. Its argument is `install`, `fill` or `work`."""

import os
import sys

import asyncpg
import stopwatch
import uvloop
from pgqueuer import Queries, QueueManager


async def main(action):
    queries = Queries.from_asyncpg_connection(await asyncpg.connect(os.environ["POSTGRES"]))
    if action == "install":
        await queries.install()
    elif action == "fill":
        count = stopwatch.COUNT
        await queries.enqueue(["tick"] * count, [None] * count, [0] * count)
    else:
        manager = QueueManager(queries)

        @manager.entrypoint("tick")
        async def tick(job):
            stopwatch.tick()

        # It wants room for two batches.
        await manager.run(batch_size=4, max_concurrent_tasks=8)


uvloop.run(main(sys.argv[1]))
