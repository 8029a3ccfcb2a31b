import asyncio

import pytest

from oncegate.domain.errors import Misconfigured, RateLimited, Unavailable
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.ports.limiter import Quota
from tests.support.races import at_once
from tests.support.services import PASSWORD, Redis
from tests.support.waiting import eventually, free_port

QUOTA = Quota("trigger:ci", 3, 60)


@pytest.fixture(scope="module")
def server():
    with Redis() as server:
        yield server


@pytest.fixture
def gate_settings(server):
    server.start().client.flushall()
    return {"redis_url": server.url}


def test_nodes_share_one_count_which_a_race_cannot_pass(runtime):
    limiters = [runtime.limiter, Runtime(runtime.setup).limiter] * 5
    results = at_once(*[lambda each=each: each.hit(QUOTA) for each in limiters])
    assert results.count(None) == 3
    assert sum(isinstance(each, RateLimited) for each in results) == 7
    runtime.limiter.hit(Quota("trigger:another", 3, 60))


def test_a_changed_limit_keeps_the_count_and_clearing_drops_it(runtime):
    runtime.limiter.hit(QUOTA)
    lowered = Quota(QUOTA.key, 1, 60)
    with pytest.raises(RateLimited):
        runtime.limiter.hit(lowered)
    runtime.limiter.clear(QUOTA)
    runtime.limiter.hit(lowered)


def test_retry_after_is_the_rest_of_the_window_rounded_up(runtime, server):
    once = Quota("once", 1, 60)
    runtime.limiter.hit(once)
    [key] = server.client.keys()
    assert 30 < server.client.ttl(key) <= 60
    server.client.pexpire(key, 20_450)
    with pytest.raises(RateLimited) as raised:
        runtime.limiter.hit(once)
    assert server.client.pttl(key) / 1000 <= raised.value.retry_after <= 21
    server.client.pexpire(key, 1)
    eventually(lambda: not server.client.exists(key))
    runtime.limiter.hit(once)


def test_keys_are_namespaced_and_hold_no_name(runtime, server, tmp_path):
    settings = {"redis_url": server.url, "pepper": "another gate's pepper" * 2}
    for gate in (runtime, Runtime(Setup(tmp_path, arguments=settings, environ={}))):
        gate.throttle.hit(Quota("password:ada", 1, 60))
    keys = server.client.keys()
    assert len(keys) == 2
    assert all(key.startswith(b"oncegate:limit:") and b"password" not in key for key in keys)


def test_a_stopped_redis_is_unavailable_until_it_is_back(runtime, server):
    runtime.limiter.hit(QUOTA)
    server.stop()
    for call in (runtime.limiter.hit, runtime.limiter.clear):
        with pytest.raises(Unavailable) as raised:
            call(QUOTA)
        assert PASSWORD not in str(raised.value)
    server.start()
    runtime.limiter.hit(QUOTA)
    server.restart()
    runtime.limiter.hit(QUOTA)


def test_a_hung_redis_fails_a_crowd_at_once_and_leaves_the_loop_free(runtime, server, monkeypatch):
    async def crowd():
        hits = asyncio.gather(
            *(runtime.limiter.hit_async(QUOTA) for _ in range(200)), return_exceptions=True
        )
        await asyncio.sleep(0)
        assert not hits.done()
        return await hits, len(tried)

    hit, tried = runtime.limiter.hit, []
    hit(QUOTA)
    monkeypatch.setattr(runtime.limiter, "hit", lambda quota: tried.append(quota) or hit(quota))
    with server.frozen():
        results, waited_for_redis = asyncio.run(crowd())
    assert {type(each) for each in results} == {Unavailable}
    assert waited_for_redis < len(results) / 2  # The rest did not wait for their turn.
    asyncio.run(runtime.limiter.hit_async(Quota("afterwards", 1, 60)))


@pytest.mark.parametrize(
    "url", ["127.0.0.1:6379", "http://127.0.0.1", "redis://:s3cret/x@127.0.0.1", "memory://"]
)
def test_a_malformed_url_is_refused_without_being_quoted(home, url):
    with pytest.raises(Misconfigured, match="redis_url") as raised:
        Runtime(Setup(home, arguments={"redis_url": url}, environ={}))
    assert "s3cret" not in str(raised.value)


def limiter_at(home, url):
    return Runtime(Setup(home, arguments={"redis_url": url}, environ={})).limiter


def test_a_valkey_url_works(home, server):
    limiter = limiter_at(home, server.start().url.replace("redis://", "valkey://"))
    limiter.check()
    limiter.hit(once := Quota("valkey", 1, 60))
    with pytest.raises(RateLimited):
        limiter.hit(once)


@pytest.mark.parametrize("scheme", ["sentinel", "redis+sentinel", "redis+cluster"])
def test_a_url_of_sentinel_or_cluster_is_refused(home, scheme):
    with pytest.raises(Misconfigured, match="Sentinel or Redis Cluster"):
        limiter_at(home, f"{scheme}://127.0.0.1:{free_port()}/main")


@pytest.mark.parametrize("kind", ["Cluster", "Sentinel"])
def test_a_node_of_another_kind_is_refused_at_start_up(home, kind):
    cluster = "--cluster-enabled", "yes", "--cluster-port", str(free_port())
    options = cluster if kind == "Cluster" else ["--sentinel"]
    with Redis(*options) as node, pytest.raises(Misconfigured, match=f"a node of Redis {kind}"):
        limiter_at(home, node.url).check()


def test_a_wrong_password_is_refused_at_start_up_but_a_server_that_is_down_is_not(home, server):
    with pytest.raises(Misconfigured, match="user or password"):
        limiter_at(home, server.start().url.replace(PASSWORD, "wrong")).check()
    limiter_at(home, f"redis://127.0.0.1:{free_port()}").check()
