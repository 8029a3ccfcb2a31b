"""ID tokens and their issuers without cryptography or a network: a signature is its key's name."""

import asyncio
import json
from urllib.parse import parse_qsl, urlencode, urlsplit

from oncegate.domain.access.id_tokens import IdToken, IdTokenRefused
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.values import replace
from oncegate.ports.issuers import Redeemed
from oncegate.usecases.people import sso
from tests.support.driver import HERE

ISSUER, AUDIENCE = "http://127.0.0.1:1", "https://gate.example.com"


def token_text(key="published", **claims):
    """A claim given as None is left out."""
    claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": "7", "exp": 2**40} | claims
    payload = json.dumps({name: value for name, value in claims.items() if value is not None})
    return Secret(f"e30.{base64url(payload.encode())}.{key}")


def id_token(**claims):
    return IdToken.read(token_text(**claims))


def reason(check, *args):
    """The word for which *check* refuses an ID token, or None if it does not."""
    try:
        check(*args)
    except IdTokenRefused as refusal:
        return refusal.reason
    return None


class PlainIssuers:
    """An authorization code is the text of the token that it is redeemed for."""

    def __init__(self):
        self.senders, self.redeemed, self.meanwhile = [], [], lambda: None
        self.access_token, self.userinfo_claims = Secret("access"), None

    async def verify(self, token, issuer, keys, sender):
        assert issuer == ISSUER
        self.senders.append(sender)
        self.meanwhile()
        if token.text.value.rpartition(".")[2] != (keys or "published"):
            raise IdTokenRefused("signature")

    async def authorization_url(self, issuer, query):
        assert issuer == ISSUER
        return f"{issuer}?{urlencode(query)}"

    async def redeem(self, issuer, request, sender):
        assert issuer == ISSUER
        self.senders.append(sender)
        self.redeemed.append(request)
        return Redeemed(IdToken.read(request.code), self.access_token)

    async def userinfo(self, issuer, access_token, sender):
        assert (issuer, access_token) == (ISSUER, self.access_token)
        self.senders.append(sender)
        return self.userinfo_claims


class Provider:
    """A person's visits to an identity provider that says of them whatever it is told to."""

    def __init__(self, party):
        self.party = party

    def leave(self, target="/tasks", **claims):
        """The callback with which the browser returns."""
        url, ticket = asyncio.run(sso.begin(self.party, target))
        asked = self.asked = dict(parse_qsl(urlsplit(url).query))
        code = token_text(**{"groups": ["sre"], "nonce": asked["nonce"]} | claims)
        return sso.Callback([ticket], Secret(asked["state"]), code, None, HERE)

    def finish(self, callback, **changes):
        return asyncio.run(sso.finish(self.party, replace(callback, **changes)))

    def sign_in(self, **claims):
        return self.finish(self.leave(**claims))[0]
