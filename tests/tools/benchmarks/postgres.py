"""Oncegate on PostgreSQL, beside itself on SQLite, and beside Procrastinate and PgQueuer."""

from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection

from tests.tools.benchmarks import running, serving
from tests.tools.benchmarks.bench import Row, each, measured
from tests.tools.benchmarks.homes import DurablePostgres, Home


def measure(bench):
    with DurablePostgres() as postgres:
        yield from _serving(bench, postgres)
        if bench.peers:
            yield from _draining(bench, postgres)


def slow_start(bench):
    """Twenty single triggers make PostgreSQL settle on its plans while the tables are tiny."""
    with DurablePostgres() as postgres, ExitStack() as stack:
        databases = postgres.unanalysed(), postgres.unanalysed()
        loads = [_after_single_triggers(bench, stack, url) for url in databases]
        postgres.sql("ANALYZE", databases[1])
        rates = (each(results, "rate") for results in bench.alternate(*loads))
        work = f"{serving.TRIGGER}, on PostgreSQL after a slow start"
        yield Row(work, "the same after ANALYZE", *rates, "/s", 0.9)


def _after_single_triggers(bench, stack, database):
    home = Home(bench, database=database)
    bearers = home.bearers(bench.scaled(1000))
    gate = stack.enter_context(bench.gate(home.path, **home.environ))
    with closing(HTTPConnection("127.0.0.1", gate.port)) as connection:
        for number in range(20):
            headers = {"Authorization": bearers[0], "Idempotency-Key": f"single-{number:04}"}
            connection.request("POST", "/openapi/v1/jobs/parked/executions", headers=headers)
            with connection.getresponse() as answer:
                assert answer.status == 202, answer.read()
                answer.read()
    return serving.triggers(bench, gate, bearers)


def _serving(bench, postgres):
    with ExitStack() as stack:
        pairs = zip(*(_loads(bench, stack, url) for url in (postgres.empty(), None)), strict=True)
        works = serving.READ, serving.TRIGGER, "The same with one key in ten repeated"
        for work, pair, goal in zip(works, pairs, (0.9, 0.7, 0.7), strict=True):
            rates = (each(results, "rate") for results in bench.alternate(*pair))
            yield Row(f"{work}, on PostgreSQL", "SQLite", *rates, "/s", goal)


def _loads(bench, stack, database):
    home = Home(bench, database=database)
    bearers, execution = home.bearers(bench.scaled(1000)), home.gate.trigger("parked").id
    gate = stack.enter_context(bench.gate(home.path, **home.environ))
    return (
        serving.reads(bench, gate, execution, bearers),
        serving.triggers(bench, gate, bearers),
        serving.triggers(bench, gate, bearers, repeat_every=10),
    )


def _draining(bench, postgres):
    """Each runs 8 jobs at once."""
    python, count = bench.peers / "python", bench.scaled(2000)
    environ = {"POSTGRES": postgres.empty(), "COUNT": count}
    program = bench.peers / "procrastinate", "--app", "with_procrastinate.app"
    bench.run(*program, "schema", "--apply", **environ)
    bench.run(python, "-m", "with_pgqueuer", "install", **environ)

    def procrastinate():
        bench.run(python, "-c", "import with_procrastinate as it; it.fill()", **environ)
        with bench.process(*program, "worker", "--concurrency", 8, **environ) as worker:
            return measured(worker)

    def pgqueuer():
        bench.run(python, "-m", "with_pgqueuer", "fill", **environ)
        with bench.process(python, "-m", "with_pgqueuer", "work", **environ) as worker:
            rate = measured(worker)
        postgres.sql("TRUNCATE pgqueuer", environ["POSTGRES"])  # The last few count as running.
        return rate

    drain = partial(running.drain, bench, Home(bench, database=postgres.empty()), count)
    ours, *others = bench.alternate(drain, procrastinate, pgqueuer)
    for name, theirs, goal in zip(("Procrastinate", "PgQueuer"), others, (3, 0.8), strict=True):
        yield Row("Draining on PostgreSQL", name, ours, theirs, "/s", goal)
