"""DBOS on SQLite with its defaults, which sync every commit. It prints milliseconds for each."""

import sys
import time

from dbos import DBOS


@DBOS.step()
def step():
    pass


@DBOS.workflow()
def child():
    step()


@DBOS.workflow()
def chain(count):
    for _ in range(count):
        step()


@DBOS.workflow()
def children(count):
    for handle in [DBOS.start_workflow(child) for _ in range(count)]:
        handle.get_result()


DBOS(config={"name": "bench", "system_database_url": "sqlite:///dbos.db", "log_level": "ERROR"})
DBOS.launch()
workflow, count = {"chain": chain, "children": children}[sys.argv[1]], int(sys.argv[2])
workflow(3)  # to warm up
started = time.perf_counter()
workflow(count)
print((time.perf_counter() - started) * 1000 / count)
DBOS.destroy()
