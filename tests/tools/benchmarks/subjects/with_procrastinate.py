"""Procrastinate, with its defaults. With `send`, it defers jobs one by one."""

import os
import time

import stopwatch
from procrastinate import App, PsycopgConnector

app = App(connector=PsycopgConnector(conninfo=os.environ["POSTGRES"]))
arrive = app.task(name="arrive")(stopwatch.arrive)
tick = app.task(name="tick")(stopwatch.tick)


def fill():
    with app.open():
        tick.batch_defer(*[{}] * stopwatch.COUNT)


def send(pause):
    with app.open():
        for _ in range(stopwatch.COUNT):
            time.sleep(pause)
            arrive.defer(sent=time.monotonic())
