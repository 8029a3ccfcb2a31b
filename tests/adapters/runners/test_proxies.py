import sys
import urllib.request

import pytest

from oncegate.adapters.notifiers import NetworkNotifier
from oncegate.adapters.outbound.request import is_loopback, may_use_proxy
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.jobs.targets import Http
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from tests.support.receiver import Receiver

REMOTE = Http(Secret("http://shop.invalid/rebuild"))


@pytest.fixture
def proxy(monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("http_proxy", receiver.url)
        yield receiver


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_job_that_aims_at_loopback_is_not_proxied(perform, proxy, host):
    with Receiver() as receiver:
        url = Secret(receiver.url.replace("127.0.0.1", host))
        perform(Http(url, headers={"Authorization": Secret("hidden")}))
    assert (len(receiver.requests), proxy.requests) == (1, [])


def test_a_delivery_to_loopback_is_not_proxied(proxy, monkeypatch):
    monkeypatch.setenv("KEY", "whsec_" + "a" * 32)
    with Receiver() as receiver:
        NetworkNotifier().send(Webhook(Secret(receiver.url), "KEY"), "event-1", "{}")
    assert (len(receiver.requests), proxy.requests) == (1, [])


def test_any_other_host_is_asked_for_at_the_proxy(perform, proxy):
    assert perform(REMOTE)[0].status is Status.SUCCESS
    assert proxy.requests[0].path == REMOTE.url.value


@pytest.mark.parametrize(
    ("scheme", "cause"), [("socks5", "needs socksio installed"), ("socks4", "or socks5:// URL")]
)
def test_a_proxy_that_cannot_be_used_is_named(perform, proxy, monkeypatch, scheme, cause):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("http_proxy", proxy.url.replace("http://", f"{scheme}://user:hidden@"))
    reason = perform(REMOTE)[0].reason
    assert cause in reason
    assert "hidden" not in reason


def test_without_variables_the_system_is_not_asked_for_proxies():
    assert not urllib.request.getproxies_environment()
    assert not may_use_proxy("shop.invalid")


def test_every_spelling_of_loopback():
    own = "LOCALHOST.", "app.localhost", "127.8.0.1", "127.1", "::1", "::ffff:127.0.0.1", "0"
    assert all(map(is_loopback, own))
    assert not any(map(is_loopback, ["localhost.invalid", "127.0.0.1.invalid", "192.0.2.1"]))
