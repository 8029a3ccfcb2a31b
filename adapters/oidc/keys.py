"""JWK Sets, and checking a signature against one."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from joserfc import jwk, jws
from joserfc.errors import JoseError
from joserfc.util import base64_to_int

from oncegate.domain.errors import Invalid
from oncegate.domain.secret import Secret

MAX_KEY_SET = 256 * 1024
MIN_RSA_BITS = 2048

# All are asymmetric. With "none" or an HMAC, whoever knows the public key could sign.
ALGORITHMS = (
    *("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    *("ES256", "ES384", "ES512", "Ed25519", "EdDSA"),
)
_PUBLIC_MEMBERS = "kty", "kid", "use", "alg", "n", "e", "crv", "x", "y"


class _Registry(jws.JWSRegistry):
    max_header_length = 4096

    def get_alg(self, name: str) -> Any:
        # RFC 9864 deprecates RFC 8037's name "EdDSA", but issuers use it. joserfc would warn of
        # that name, which an operator cannot mend, and a host may treat warnings as errors.
        return self.algorithms[name] if name == "EdDSA" else super().get_alg(name)


# Issuers add headers of their own. Those that name a key or its address are never followed.
_REGISTRY = _Registry(algorithms=ALGORITHMS, strict_check_header=False)


def is_signed(token: Secret, key_set: str) -> bool:
    keys = _imported(key_set)
    try:
        jws.deserialize_compact(token.value, keys, registry=_REGISTRY)
    except Exception:  # The header is untrusted, and joserfc raises more than `JoseError`.
        return False
    return True


def signing_keys(document: object) -> str | None:
    """The public signing keys of a JWK Set, as a JWK Set. None if it has none that can be used."""
    usable = [key for key in map(_public_key, _members(document)) if key is not None]
    return json.dumps({"keys": usable}) if usable else None


def read_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_KEY_SET + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_KEY_SET:
        raise Invalid(f"{path} is larger than {MAX_KEY_SET // 1024} KiB.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise Invalid(f"{path} is not JSON; it must be a JWK Set.") from None
    if any(key.keys() & {"d", "k"} for key in _members(document)):
        raise Invalid(f"{path} holds a private or shared key; give only the public keys.")
    if (keys := signing_keys(document)) is None:
        raise Invalid(
            f'{path} must be a JWK Set, {{"keys": [...]}}, with a signing key: RSA of at least '
            f"{MIN_RSA_BITS} bits, EC or Ed25519."
        )
    return keys


def _members(document: object) -> list[dict[str, Any]]:
    match document:
        case {"keys": list(keys)}:
            return [key for key in keys if isinstance(key, dict)]
    return []


def _public_key(member: dict[str, Any]) -> dict[str, Any] | None:
    """Return the key's public members, or None if it is unusable, which RFC 7517 says to skip."""
    public = {name: member[name] for name in _PUBLIC_MEMBERS if name in member}
    if public.get("kty") not in ("RSA", "EC", "OKP") or public.get("use", "sig") != "sig":
        return None
    with suppress(JoseError, ValueError, TypeError, KeyError):
        if public["kty"] != "RSA" or base64_to_int(public["n"]).bit_length() >= MIN_RSA_BITS:
            jwk.import_key(public)
            return public
    return None


@lru_cache(64)
def _imported(key_set: str) -> jwk.KeySet:
    return jwk.KeySet.import_key_set(json.loads(key_set))
