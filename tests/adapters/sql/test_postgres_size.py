"""The bytes that the manual's sizing rests on. `pytest -s` prints them."""

import pytest

from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.idempotency import TriggerRequest, key_digest
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.values import replace
from oncegate.usecases.runs import triggers
from oncegate.usecases.workers import attempts
from tests.support.driver import Driver, report_on

EXECUTIONS, AT_ONCE = 2000, 8
HOLDER = "worker-17.internal:12345:abcd"
STATED = {"executions": 1360, "audit": 331, "output": 389}


@pytest.fixture
def database(postgres):
    return postgres.migrated()


def test_an_execution_takes_about_the_room_that_the_manual_says(runtime, clock, postgres, database):
    driver = Driver(runtime)
    driver.job(params=(Param("day"),))
    caller = driver.service()
    caller = replace(caller, origin=replace(caller.origin, request_id="0" * 16))
    printed, outcome = NewOutput.of(b"x" * 200), Outcome(Status.SUCCESS, exit_code=0)

    def work(tx, numbers):
        for number in numbers:
            order = TriggerRequest.of(
                "report", {"day": "2027-01-04"}, key_digest(f"order-{number:06}")
            )
            triggers.trigger(tx, caller, driver.policy, order)
        claimed = attempts.check_in(tx, Claimant(HOLDER), driver.policy, [], AT_ONCE).claimed
        news = [report_on(each.execution, printed, outcome) for each in claimed]
        attempts.check_in(tx, Claimant(HOLDER), driver.policy, news, 0)

    for start in range(0, EXECUTIONS, AT_ONCE):
        driver.write(work, range(start, start + AT_ONCE))
        clock.advance("1s")
        if start % 200 == 0:
            postgres.sql("VACUUM executions", database)  # as autovacuum would

    for table, stated in STATED.items():
        sizes = f"SELECT count(*), pg_total_relation_size('{table}') FROM {table}"
        [(rows, size)] = postgres.sql(sizes, database)
        print(f"{table}: {size / rows:.0f} bytes a row, indexes included")
        assert rows >= EXECUTIONS
        assert size / rows <= 1.15 * stated
