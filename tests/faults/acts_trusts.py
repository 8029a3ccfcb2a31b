"""Acts of trusts and single sign-on."""

import asyncio
import json
from base64 import urlsafe_b64encode
from urllib.parse import parse_qsl, urlencode

from oncegate.adapters.limiter.memory import MemoryLimiter
from oncegate.domain.id_tokens import IdToken
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.secret import Secret
from oncegate.domain.trusts import Workload
from oncegate.entrypoints import sso_settings
from oncegate.usecases import authentication, exchange, identities, sso, tokens, trusts
from tests.support.stage import HERE

ISSUER, AUDIENCE = "http://127.0.0.1:1", "https://gate.example.com"
WORKLOAD = Workload.of(ISSUER, None, {"sub": ["pipeline"]}, None)
SPEC = tokens.TokenSpec(scopes=["metrics:read"])
RULE = {"claim": "groups", "value": "sre", "role": "admin"}
SSO = sso_settings.read({"issuer": ISSUER, "client_id": AUDIENCE, "roles": [RULE]})


def id_token(**claims):
    payload = json.dumps({"iss": ISSUER, "aud": AUDIENCE, "exp": 2**40, **claims})
    return Secret(f"e30.{urlsafe_b64encode(payload.encode()).decode().rstrip('=')}.c2lnbmVk")


class Credulous:
    """Signatures have tests of their own, and touch no store."""

    async def verify(self, *_):
        pass

    async def authorization_url(self, issuer, query):
        self.nonce = query["nonce"]
        return urlencode(query)

    async def redeem(self, issuer, request, sender):
        return IdToken.read(id_token(sub=request.code.value, groups=["sre"], nonce=self.nonce))


async def sign_in(w, subject):
    party = sso.RelyingParty(SSO, AUDIENCE, w.store, w.keyring, Credulous(), MemoryLimiter(1))
    url, ticket = await sso.begin(party, "/tasks")
    state = Secret(dict(parse_qsl(url))["state"])
    return await sso.finish(party, sso.Callback(ticket, state, Secret(subject), None, HERE))


def create(w, name):
    return w.write(trusts.create, w.local_caller, w.policy, name, WORKLOAD, SPEC)


def exchanged(w):
    request = exchange.ExchangeRequest(id_token(sub="pipeline"), HERE, trust="pipeline")
    ports = w.store, Credulous(), MemoryLimiter(1), w.policy
    return asyncio.run(exchange.exchange(*ports, AUDIENCE, request))


def furnish(w):
    w.trust = create(w, "pipeline")
    w.trust_token = exchanged(w).secret
    asyncio.run(sign_in(w, "known"))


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
    "sign in at the provider": lambda w: asyncio.run(sign_in(w, "newcomer")),
    "exchange an ID token": exchanged,
}
