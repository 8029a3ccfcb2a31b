"""A home with a long history: a hundred executions of each job, one every two seconds."""

import secrets
from datetime import UTC, datetime, timedelta

from oncegate.adapters.sql.schema.access import audit
from oncegate.adapters.sql.schema.runs import executions
from oncegate.domain.people.sessions import Session
from oncegate.domain.secret import Secret
from tests.tools.benchmarks.homes import Home

GROUP = 50
"""The jobs in a group. The viewer is granted one group."""


def filled(bench, count):
    """Copies of one real execution and its audit event. One in a hundred has failed."""
    home, jobs = Home(bench), max(count // 100, 1)
    hour = (datetime.now(UTC).hour + 12) % 24
    text = '[jobs.j{n}]\ncommand = "true"\ngroup = "g{group}"\nschedule = "{minute} {hour} * * *"\n'
    fields = ({"n": n, "group": n // GROUP, "minute": n % 60, "hour": hour} for n in range(jobs))
    home.apply("many.toml", "".join(text.format(**each) for each in fields))
    home.gate.jobs.disable("j0")
    home.execution = home.gate.trigger("true", key="the-first-key").id
    home.gate.executions.cancel(home.execution)
    with home.runtime.store.exclusive() as connection:
        run = connection.exec_driver_sql
        run("PRAGMA cache_size = -500000")
        first_job = run("SELECT id FROM jobs WHERE name = 'j0'").scalar()
        now = run("SELECT max(time) FROM audit").scalar()
        time = f"({now} - ({count} - n) * 2000)"
        job = f"{first_job} + n % {jobs}"
        new_id = f"printf('%08x-%04x-7000-8000-000000000000', {time} >> 16, {time} & 65535)"
        run(f"UPDATE audit SET time = time - {count} * 2000")
        _copy(
            run,
            executions,
            count,
            id=new_id,
            key_digest="randomblob(32)",
            job_id=job,
            triggered_at=time,
            status="CASE n % 101 WHEN 0 THEN 'FAILED' ELSE 'SUCCESS' END",
            output_size="CASE n % 101 WHEN 0 THEN 2000 ELSE 0 END",
        )
        action = "CASE n % 101 WHEN 0 THEN 'execution.cancel' ELSE 'execution.start' END"
        _copy(run, audit, count, time=time, target=new_id, job_id=job, action=action)
        run(
            "INSERT INTO output SELECT id, 0, CAST(hex(randomblob(1000)) AS BLOB) "
            "FROM executions WHERE status = 'FAILED'"
        )
        run(
            "INSERT INTO troubles SELECT id, tenant, 'FAILED', NULL, 1, "
            f"{now} FROM jobs WHERE id >= {first_job} AND id % 30 = 0"
        )
    for n in range(bench.scaled(300)):
        home.gate.devices.issue(f"till {n}", groups="default")
    home.gate.close()  # the last to close moves the log into the database
    return home


def cookie(home, name, **access):
    home.gate.users.create(name, password=secrets.token_hex(), **access)
    secret = Secret(secrets.token_urlsafe(32))

    def sign_in(tx):
        user = tx.users.named(name)
        tx.sessions.add(Session(secret.sha256, user.id, 0, tx.now + timedelta(hours=1)))

    home.runtime.store.write(sign_in)
    return f"oncegate_session={secret.value}"


def _copy(run, table, count, **own):
    names = [column.name for column in table.c if column.name != "seq"]
    quoted = [f'"{name}"' for name in names]
    values = map(own.get, names, quoted)
    run(
        f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies "
        f"WHERE n < {count}) INSERT INTO {table} ({', '.join(quoted)}) "
        f"SELECT {', '.join(values)} FROM copies, (SELECT * FROM {table} ORDER BY seq DESC LIMIT 1)"
    )
