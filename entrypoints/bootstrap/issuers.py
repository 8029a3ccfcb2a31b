"""OpenID Connect, for trusts and single sign-on."""

from pathlib import Path

from oncegate.adapters import oidc
from oncegate.domain.errors import Misconfigured
from oncegate.domain.jobs.targets import Setting
from oncegate.ports.issuers import Issuers
from oncegate.ports.store import Clock


def issuers(clock: Clock | None) -> Issuers:
    if clock is None:
        return oidc.NetworkIssuers()
    return oidc.NetworkIssuers(lambda: clock().timestamp())


def require_extra(feature: str) -> None:
    """Refuse *feature* if the extra `sso` is not installed, without importing it."""
    if not oidc.installed():
        raise Misconfigured(f"{feature} needs the extra 'oncegate[sso]'; install it.")


def read_keys(path: Path) -> str:
    """The public keys in a JWK Set's file."""
    from oncegate.adapters.oidc import keys

    return keys.read_file(path)


def client_secret(value: object) -> Setting:
    """Text, or a table that says where the server reads it, as a job's secrets are written."""
    from oncegate.adapters.jobfile.mistakes import Mistakes
    from oncegate.adapters.jobfile.targets import setting

    try:
        return setting(value, lambda secret: secret)
    except Mistakes as mistakes:
        raise mistakes.refusal(lambda keys: " ".join(["client_secret", *map(str, keys)])) from None


def require_readable(secret: Setting) -> None:
    from oncegate.adapters.oidc.provider import reveal_secret

    reveal_secret(secret)
