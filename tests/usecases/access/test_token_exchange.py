"""Exchanging an ID token. Signatures and the fetching of keys are tested at the door."""

import asyncio
from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.access.principals import Origin
from oncegate.domain.access.tokens import Limits, key_id_of
from oncegate.domain.access.trusts import Workload
from oncegate.domain.errors import Invalid, InvalidToken, Misconfigured, RateLimited
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.ports.limiter import Quota
from oncegate.usecases.access import token_exchange, tokens, trusts
from oncegate.usecases.access.credentials import trust_principal
from tests.support.driver import HERE
from tests.support.id_tokens import AUDIENCE, ISSUER, PlainIssuers, id_token, reason, token_text
from tests.support.quotas import WatchedLimiter
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases


class Pipeline:
    def __init__(self, driver):
        self.driver, self.issuers, self.limiter = driver, PlainIssuers(), WatchedLimiter()

    def exchange(self, tenant=None, trust=None, origin=HERE, audience=AUDIENCE, **claims):
        request = token_exchange.ExchangeRequest(token_text(**claims), origin, tenant, trust)
        ports = self.driver.runtime.store, self.issuers, self.limiter, self.driver.policy
        return asyncio.run(token_exchange.exchange(*ports, audience, request))

    def refusal(self, **options):
        return reason(partial(self.exchange, **options))


@pytest.fixture
def pipeline(driver):
    return Pipeline(driver)


def trust(driver, name="shop", keys=None, subject="7", **terms):
    workload = Workload.of(ISSUER, None, {"sub": [subject]}, keys)
    spec = tokens.TokenSpec(scopes=["metrics:read"], **terms)
    return driver.write(trusts.create, driver.local_caller, driver.policy, name, workload, spec)


def test_an_id_token_buys_fifteen_minutes_on_the_trusts_terms(driver, pipeline, clock):
    shop = trust(driver)
    given = pipeline.exchange(run_id=99, actor="\0", ref="main")
    assert (given.trust.id, given.expires_at) == (shop.id, clock.now + timedelta(minutes=15))
    assert driver.read(lambda tx: tx.trusts.get(shop.id)).last_used_at == clock.now
    assert key_id_of(given.secret) == shop.id
    facts = {"name": "shop", "sub": "7", "run_id": "99"}
    assert driver.last_event() == ("trust.exchange", "service:shop", shop.id, None, facts)
    assert pipeline.issuers.senders == [driver.events()[-1].address] == [HERE.address]
    assert pipeline.limiter.quotas == [Quota(f"read:{shop.id}", driver.policy.limits.read, 60)]
    clock.advance("14m59s")
    assert pipeline.exchange().secret != given.secret
    caller = driver.admit(given.secret)
    assert (caller.key_id, caller.scopes) == (shop.id, {"metrics:read"})
    clock.advance("1s")
    with refused(InvalidToken):
        driver.admit(given.secret)


def test_a_refused_token_is_neither_counted_nor_stored(driver, pipeline):
    assert pipeline.refusal(audience=None) == "no_trust"
    trust(driver, networks=["192.0.2.0/24"])
    trust(driver, "site", subject="9")
    events = driver.events()
    for fault, options in [
        ("no_trust", {"iss": f"{ISSUER}/another"}),
        ("no_trust", {"tenant": "other"}),
        ("no_trust", {"trust": "another"}),
        ("audience", {"aud": "another"}),
        ("expired", {"exp": 1}),
        ("claim:sub", {"sub": "8"}),
        ("address,claim:sub", {"origin": Origin("198.51.100.7")}),
    ]:
        assert pipeline.refusal(**options) == fault
    with refused(Misconfigured, token_exchange.NO_AUDIENCE):
        pipeline.exchange(audience=None)
    assert pipeline.issuers.senders == []
    assert pipeline.refusal(key="another") == "signature"
    assert (driver.events(), pipeline.limiter.quotas) == (events, [])
    assert pipeline.exchange().trust.name == "shop"


def test_pinned_keys_open_only_their_trust_and_several_matches_need_a_name(driver, pipeline):
    published, pinned = trust(driver), trust(driver, "cluster", keys="pinned")
    assert pipeline.exchange().trust.id == published.id
    assert pipeline.exchange(key="pinned").trust.id == pinned.id
    assert pipeline.refusal(key="pinned", trust="shop") == "signature"
    abroad = trust(driver.abroad)
    with refused(Invalid, "The token matches several trusts; name one with 'tenant' and 'trust'."):
        pipeline.exchange(trust="shop")
    assert pipeline.exchange("other", "shop").trust.id == abroad.id


def test_a_token_that_both_pinned_and_published_keys_pass_matches_both_trusts(driver, pipeline):
    trust(driver)
    trust(driver, "cluster", keys="published")
    with pytest.raises(Invalid, match="several trusts"):
        pipeline.exchange()


def test_revoking_ends_the_tokens_and_an_exchange_that_is_under_way(driver, pipeline):
    shop, given = trust(driver), pipeline.exchange()
    pipeline.issuers.meanwhile = partial(driver.write, trusts.revoke, driver.local_caller, shop.id)
    assert pipeline.refusal() == "no_trust"
    with refused(InvalidToken):
        driver.admit(given.secret)


def test_a_trust_that_a_restore_took_away_during_the_exchange_gives_nothing(driver):
    secret = Secret("new")
    holder = trust_principal(replace(trust(driver), id="gone"), secret.sha256, HERE)
    assert reason(driver.write, token_exchange._issue, holder, secret, id_token()) == "no_trust"


def test_exchanges_count_as_reads_and_clear_away_more_than_they_store(driver, pipeline, clock):
    trust(driver, limits=Limits(read=4))
    for _ in range(3):
        pipeline.exchange()
    clock.advance("16m")
    pipeline.exchange()
    assert driver.write(lambda tx: tx.trust_tokens.purge(10)) == 1
    with pytest.raises(RateLimited):
        pipeline.exchange()
