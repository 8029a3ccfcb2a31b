"""Checks, backups, copies and new peppers keep pending alerts, and what keeps alerts few."""

from contextlib import closing

import pytest

from oncegate import Gate
from oncegate.domain.jobs.receivers import AlertReceiver
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.upkeep import monitoring
from tests.support.driver import Driver

CHAT = AlertReceiver(Secret("json://chat.invalid"))
OWN = [AlertReceiver(Secret("json://operators.invalid"))]


def fail_and_run_low(driver):
    driver.finish(driver.running(), Status.FAILED)
    monitoring.check_disk(driver.runtime.store, OWN, "app-1", 0)


@pytest.mark.parametrize("step", ["restore", "copy", "rotate"])
def test_alerts_are_neither_lost_nor_repeated(gate, runtime, tmp_path, request, step):
    Driver(runtime).job(notify=[CHAT])
    fail_and_run_low(Driver(runtime))
    setup = runtime.setup
    if step == "restore":
        gate.db.backup(tmp_path / "backup")
        gate.close()
        gate.db.restore(tmp_path / "backup")
    elif step == "copy":
        url = request.getfixturevalue("postgres").empty()
        gate.db.copy(url)
        setup = replace(setup, arguments={"database": url})
    else:
        gate.keys.rotate()
    with closing(Runtime(setup).open()) as after:
        assert Gate(after).db.check().problems == []
        fail_and_run_low(Driver(after))
        taken = after.store.write(deliveries.take_due, 10, (), OWN)
        assert sorted((each.first.event, to) for each, to in taken) == [
            ("failure", CHAT),
            ("low_disk", OWN[0]),
        ]
        after.store.write(
            lambda tx: [tx.deliveries.save(d.first.give_up("", tx.now)) for d, _ in taken]
        )
        assert after.store.read(deliveries.seconds_until_due) is None
