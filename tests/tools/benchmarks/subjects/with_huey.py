"""huey on SQLite, with its defaults. With `fill`, it queues the jobs."""

import stopwatch
from huey import SqliteHuey

huey = SqliteHuey(filename="huey.db")
tick = huey.task()(stopwatch.tick)


def fill():
    for _ in range(stopwatch.COUNT):
        tick()
