"""The requests that the gate sends to an issuer. Each blocks, within a limit of time and size."""

import asyncio
import base64
import json
from collections.abc import Coroutine, Mapping
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from oncegate.adapters.oidc.keys import MAX_KEY_SET, signing_keys
from oncegate.adapters.outbound.environment import reveal
from oncegate.adapters.outbound.outcomes import Failure
from oncegate.adapters.outbound.request import request, require_success
from oncegate.domain.access.id_tokens import IdToken, IssuerUnavailable, is_safe_url, provider_error
from oncegate.domain.errors import Misconfigured
from oncegate.domain.jobs.targets import Setting
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen
from oncegate.ports.issuers import CodeRequest, Redeemed

T = TypeVar("T")

TIMEOUT = 5
MAX_ANSWER = MAX_KEY_SET

# Kubernetes serves its keys only under the first type, and answers 406 without it.
_KEY_SET_HEADERS = {"Accept": "application/jwk-set+json, application/json"}


class Provider(Frozen):
    issuer: str
    metadata: Mapping[str, object]
    keys: str

    def endpoint(self, name: str) -> str:
        return _endpoint(self.issuer, self.metadata, name)

    def redeem(self, code: CodeRequest) -> Redeemed:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        form = {
            "grant_type": "authorization_code",
            "code": code.code.value,
            "redirect_uri": code.redirect_uri,
            "code_verifier": code.verifier.value,
        }
        secret = reveal_secret(code.client_secret) if code.client_secret else None
        if secret is None:
            form["client_id"] = code.client_id
        elif self._takes_basic():
            pair = f"{quote(code.client_id, safe='')}:{quote(secret.raw, safe='')}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        else:
            form |= {"client_id": code.client_id, "client_secret": secret.value}
        url = self.endpoint("token_endpoint")
        match _run(self.issuer, _json("POST", url, headers, urlencode(form), also=(400, 401, 403))):
            case {"error": error}:
                raise provider_error(error)
            case {"id_token": str(id_token), "access_token": str(access_token)}:
                return Redeemed(IdToken.read(Secret(id_token)), Secret(access_token))
            case {"id_token": str(id_token)}:
                return Redeemed(IdToken.read(Secret(id_token)), None)
        raise _unavailable(self.issuer, "Its answer has no ID token.")

    def userinfo(self, access_token: Secret) -> Mapping[str, object] | None:
        if "userinfo_endpoint" not in self.metadata:
            return None
        headers = {"Authorization": f"Bearer {access_token.value}"}
        asking = _json("GET", self.endpoint("userinfo_endpoint"), headers)
        claims = _run(self.issuer, asking, "The request for userinfo failed. ")
        if not isinstance(claims, dict):
            raise _unavailable(self.issuer, "Its userinfo is not a JSON object.")
        return claims

    def _takes_basic(self) -> bool:
        methods = self.metadata.get("token_endpoint_auth_methods_supported")
        return not isinstance(methods, list) or "client_secret_basic" in methods


def reveal_secret(setting: Setting) -> Secret:
    try:
        return Secret(reveal(setting))
    except Failure as failure:
        raise Misconfigured(f"The client_secret of [sso] is missing. {failure.reason}") from None


def discover(issuer: str) -> Provider:
    return _run(issuer, _discover(issuer))


async def _discover(issuer: str) -> Provider:
    metadata = await _json("GET", f"{issuer.rstrip('/')}/.well-known/openid-configuration", {})
    if not isinstance(metadata, dict) or metadata.get("issuer") != issuer:
        raise _unavailable(issuer, "Its discovery document names another issuer; mind a final '/'.")
    keys_url = _endpoint(issuer, metadata, "jwks_uri")
    keys = signing_keys(await _json("GET", keys_url, _KEY_SET_HEADERS))
    if keys is None:
        raise _unavailable(issuer, "It publishes no key that can be used.")
    return Provider(issuer, metadata, keys)


def _endpoint(issuer: str, metadata: Mapping[str, object], name: str) -> str:
    """Read an endpoint's URL. Only an issuer on loopback may name a plain HTTP one."""
    url = metadata.get(name)
    if not isinstance(url, str) or not is_safe_url(url, loopback_too=issuer.startswith("http:")):
        raise _unavailable(issuer, f"Its discovery document has no HTTPS URL as {name}.")
    return url


async def _json(
    method: str, url: str, headers: Mapping[str, str], body: str = "", also: tuple[int, ...] = ()
) -> object:
    """The body of a successful answer, or of one whose status is in *also*."""
    content, headers = bytearray(), {"Accept": "application/json", **headers}
    async with request(method, Secret(url), headers, body=body) as answer:
        if answer.status_code in also or answer.is_success:
            async for chunk in answer.aiter_bytes():
                content += chunk
                if len(content) > MAX_ANSWER:
                    raise Failure(f"the answer is larger than {MAX_ANSWER // 1024} KiB")
    if answer.status_code not in also:
        require_success(Secret(url), answer)
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise Failure(f"Its answer, with the status {answer.status_code}, is not JSON.") from None


def _run(issuer: str, requests: Coroutine[Any, Any, T], step: str = "") -> T:
    try:
        return asyncio.run(asyncio.wait_for(requests, TIMEOUT))
    except TimeoutError:
        raise _unavailable(issuer, f"{step}It did not answer within {TIMEOUT} s.") from None
    except Failure as failure:
        raise _unavailable(issuer, step + failure.reason) from None


def _unavailable(issuer: str, cause: str) -> IssuerUnavailable:
    return IssuerUnavailable(f"The issuer {issuer} cannot be used. {cause}")
