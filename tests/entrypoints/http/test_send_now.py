"""Every way to press "Send now"."""

import pytest

from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.secret import Secret
from oncegate.usecases.alerts import deliveries
from tests.entrypoints.http.test_admin import Admin
from tests.support.driver import Driver, Notifier
from tests.support.logins import new_admin
from tests.support.pages import Visitor


@pytest.fixture
def driver(runtime):
    return Driver(runtime)


@pytest.fixture
def refused(driver, runtime):
    driver.job(notify=[Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")])
    ended = driver.finish(driver.running())
    [taken] = driver.write(deliveries.take_due, 1)
    deliveries.deliver(runtime.store, Notifier("It answered 502."), *taken)
    return ended


@pytest.mark.parametrize("page", ["/tasks/jobs/report", "/tasks/executions/{}"])
def test_the_console_offers_it_while_a_delivery_waits(gate, http, driver, runtime, refused, page):
    ada, address = Visitor(gate, http), page.format(refused.id)
    assert f"{address}/send-now" in ada.get(address).addresses
    assert ada.post(f"{address}/send-now").status == 303
    [taken] = driver.write(deliveries.take_due, 1)
    deliveries.deliver(runtime.store, Notifier(), *taken)
    assert f"{address}/send-now" not in ada.get(address).addresses


def test_the_admin_api_says_how_many_are_now_due(gate, http, refused):
    admin = Admin(http, new_admin(gate, http))
    assert admin.post("deliveries/send-now?job=report") == {"count": 1}
    assert admin.post("deliveries/send-now") == {"count": 0}
