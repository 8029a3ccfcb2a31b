"""Acts of trusts and single sign-on."""

import asyncio
import secrets

from oncegate.adapters.limiter.memory import MemoryLimiter
from oncegate.domain.access.trusts import Workload
from oncegate.domain.paging import EVERYTHING
from oncegate.entrypoints import sso_settings
from oncegate.usecases.access import authentication, token_exchange, tokens, trusts
from oncegate.usecases.people import identities, sso
from tests.support.driver import HERE
from tests.support.id_tokens import AUDIENCE, ISSUER, PlainIssuers, Provider, token_text

WORKLOAD = Workload.of(ISSUER, None, {"sub": ["pipeline"]}, None)
SPEC = tokens.TokenSpec(scopes=["metrics:read"])
RULE = {"claim": "groups", "value": "sre", "role": "admin"}
SSO = sso_settings.read({"issuer": ISSUER, "client_id": AUDIENCE, "roles": [RULE]})


def sign_in(w, subject):
    party = sso.RelyingParty(
        SSO, AUDIENCE, w.store, w.keyring, PlainIssuers(), MemoryLimiter(1), secrets.token_bytes
    )
    return Provider(party).sign_in(sub=subject)


def create(w, name):
    return w.write(trusts.create, w.local_caller, w.policy, name, WORKLOAD, SPEC)


def exchanged(w):
    request = token_exchange.ExchangeRequest(token_text(sub="pipeline"), HERE, trust="pipeline")
    ports = w.store, PlainIssuers(), MemoryLimiter(1), w.policy
    return asyncio.run(token_exchange.exchange(*ports, AUDIENCE, request))


def furnish(w):
    w.trust = create(w, "pipeline")
    w.trust_token = exchanged(w).secret
    sign_in(w, "known")


READS = {
    "list trusts": lambda w: w.read(trusts.page, w.local_caller, EVERYTHING),
    "look for trusts": lambda w: w.read(trusts.any_active),
    "admit a trust's token": lambda w: w.read(
        authentication.admit_service, w.keyring, w.trust_token, HERE
    ),
}

WRITES = {
    "create a trust": lambda w: create(w, "another"),
    "withdraw outdated roles": lambda w: identities.withdraw_outdated(w.store, None),
    "revoke a trust": lambda w: w.write(trusts.revoke_named, w.local_caller, "pipeline"),
}

UNKEYED = {
    "sign in at the provider": lambda w: sign_in(w, "newcomer"),
    "exchange an ID token": exchanged,
}
