"""The way to the provider and back. Signatures and HTTP are tested at the door."""

import secrets
from functools import partial

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.access.id_tokens import IdTokenRefused
from oncegate.domain.errors import Unauthenticated
from oncegate.domain.people.sso import (
    AttemptInvalid,
    ClaimWithheld,
    NotAdmitted,
    RoleRule,
    SingleSignOn,
)
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.values import replace
from oncegate.ports.issuers import CodeRequest
from oncegate.ports.limiter import Quota
from oncegate.usecases.access import authentication
from oncegate.usecases.people import logins, sso, users
from tests.support.driver import HERE
from tests.support.id_tokens import AUDIENCE, ISSUER, PlainIssuers, Provider, reason
from tests.support.quotas import WatchedLimiter
from tests.support.races import at_once
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

SRE = RoleRule("groups", "sre", "default", Role.ADMIN, None, frozenset(), frozenset())
SETTINGS = SingleSignOn(ISSUER, AUDIENCE, Secret("ours"), (SRE,), ("openid", "email"), True)
BACK = f"{AUDIENCE}/back"
WHO = {"issuer": ISSUER, "subject": "7"}


def logged(kind, step, *args, **options):
    """What the log says of the refusal."""
    with pytest.raises(kind) as caught:
        step(*args, **options)
    return caught.value.facts


@pytest.fixture
def provider(runtime):
    ports = runtime.store, runtime.keyring, PlainIssuers(), WatchedLimiter()
    return Provider(sso.RelyingParty(SETTINGS, BACK, *ports, secrets.token_bytes))


def test_the_code_is_redeemed_with_the_verifier_that_only_the_ticket_holds(provider):
    callback, issuers = provider.leave("/tasks/audit"), provider.party.issuers
    assert provider.finish(callback, issuer=ISSUER)[1] == "/tasks/audit"
    verifier, nonce = issuers.redeemed[0].verifier, provider.asked["nonce"]
    assert issuers.redeemed == [
        CodeRequest(AUDIENCE, Secret("ours"), BACK, callback.code, verifier)
    ]
    assert provider.asked == {
        "response_type": "code",
        "client_id": AUDIENCE,
        "redirect_uri": BACK,
        "scope": "openid email",
        "state": callback.state.value,
        "nonce": nonce,
        "code_challenge": base64url(verifier.sha256),
        "code_challenge_method": "S256",
    }
    assert [len(each) for each in {callback.state.value, nonce, verifier.value}] == [43] * 3
    assert issuers.senders == [HERE.address] * 2
    assert provider.party.throttle.quotas == [Quota(f"sso:{HERE.address}", 300, 60)]


def test_the_new_session_replaces_the_one_that_the_browser_had(provider, driver):
    old = provider.sign_in()
    new, _ = provider.finish(provider.leave(), session=old.secret, user_agent="Firefox")
    session = driver.read(lambda tx: tx.sessions.get(new.secret.sha256))
    assert (session.address, session.user_agent) == (HERE.address, "Firefox")
    assert {event.address for event in driver.events()} == {HERE.address}
    with refused(Unauthenticated):
        driver.read(authentication.admit_admin, old.secret, HERE)


def test_an_id_token_that_is_not_for_this_sign_in_leaves_nothing(provider, driver):
    for fault, claims in [
        ("nonce", {"nonce": "another"}),
        ("nonce", {"nonce": None}),
        ("audience", {"aud": "another"}),
        ("audience", {"azp": "another"}),
        ("issuer", {"iss": f"{ISSUER}/another"}),
        ("expired", {"exp": 1}),
        ("signature", {"key": "another"}),
    ]:
        assert reason(partial(provider.sign_in, **claims)) == fault
    with refused(NotAdmitted):
        provider.sign_in(groups=["guests"])
    assert not driver.events()
    assert reason(partial(provider.sign_in, azp=AUDIENCE)) is None


def test_a_callback_that_is_not_this_browsers_own_never_reaches_the_provider(provider):
    anothers, callback = provider.leave(), provider.leave()
    for wrong in {"state": anothers.state}, {"state": Secret("")}, {"tickets": [Secret("")]}:
        with refused(AttemptInvalid):
            provider.finish(callback, **wrong)
    assert reason(provider.finish, replace(callback, issuer="http://localhost")) == "issuer"
    assert reason(provider.finish, replace(callback, code=Secret(""))) == "no_code"
    assert provider.party.issuers.redeemed == []


def test_the_log_tells_why_a_callback_is_refused(provider):
    callback = provider.leave()
    provider.finish(callback)
    for fault, wrong in [
        ("cookie", {"tickets": []}),
        ("state", {"state": Secret("another")}),
        ("replayed", {}),
    ]:
        assert logged(AttemptInvalid, provider.finish, callback, **wrong) == {"refused": fault}


def test_the_providers_error_refuses_a_callback_even_with_a_code(provider):
    callback = replace(provider.leave(), error="access_denied")
    assert reason(provider.finish, callback) == "provider:access_denied"


def test_userinfo_supplies_what_the_id_token_lacks(provider):
    issuers = provider.party.issuers
    issuers.userinfo_claims = {"sub": "7", "groups": ["sre"]}
    assert provider.sign_in(groups=None).username.startswith("sso:7~")
    assert issuers.senders == [HERE.address] * 3
    issuers.access_token = None
    with refused(NotAdmitted):
        provider.sign_in(groups=None)


def test_userinfo_about_someone_else_is_refused(provider):
    provider.party.issuers.userinfo_claims = {"sub": "8", "groups": ["sre"]}
    facts = logged(IdTokenRefused, provider.sign_in, groups=None)
    assert facts == WHO | {"refused": "userinfo_subject"}


def test_a_withheld_claim_refuses_the_sign_in_but_takes_no_access_away(provider, driver):
    login = provider.sign_in()
    facts = logged(ClaimWithheld, provider.sign_in, groups=None, _claim_names={"groups": "src1"})
    assert facts == WHO | {"refused": "withheld:groups"}
    assert driver.read(authentication.admit_admin, login.secret, HERE).role is Role.ADMIN


def test_the_log_names_absent_claims_only_if_no_rule_matched(provider, driver):
    settings = replace(SETTINGS, rules=(replace(SRE, claim="roles"), SRE))
    provider.party = replace(provider.party, settings=settings)
    denial = partial(logged, NotAdmitted, provider.sign_in)
    assert denial(groups=None) == WHO | {"refused": "no_rule", "not_in_id_token": "groups,roles"}
    assert denial(groups="guests", roles="guest") == WHO | {"refused": "no_rule"}
    driver.write(users.set_enabled, driver.local_caller, provider.sign_in().username, False)
    assert denial() == WHO | {"refused": "disabled"}


def test_a_callback_counts_once_and_for_ten_minutes(provider, driver, clock):
    used, late = provider.leave(), provider.leave()
    provider.finish(used)
    clock.advance("9m59s")
    driver.write(lambda tx: tx.spent_states.purge(10))
    with refused(AttemptInvalid):
        provider.finish(used)
    provider.party.issuers.meanwhile = partial(clock.advance, "1s")
    with refused(AttemptInvalid):
        provider.finish(late)
    assert len(provider.party.issuers.redeemed) == 2


def test_racing_first_sign_ins_make_one_user_and_one_session_for_each_state(provider, gate):
    callbacks = [provider.leave() for _ in range(2)] * 2
    outcomes = at_once(*(partial(lambda each: provider.finish(each)[0], c) for c in callbacks))
    for pair in outcomes[::2], outcomes[1::2]:
        assert set(map(type, pair)) == {logins.Login, AttemptInvalid}
    assert len(gate.users.list()) == 1
