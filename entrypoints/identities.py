"""What a server checks of trusts and single sign-on before its first request."""

from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.bootstrap import issuers
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases.access import trusts
from oncegate.usecases.people import identities

NO_PUBLIC_URL = "Single sign-on needs the setting 'public_url', to which people are sent back."


def prepare_identities(runtime: Runtime) -> None:
    """Refuse to serve what could never work, and put changed rules of `[sso]` into force."""
    if sso := runtime.settings.sso:
        issuers.require_extra("Single sign-on")
        if runtime.settings.public_url is None:
            raise Misconfigured(NO_PUBLIC_URL)
        if sso.client_secret is not None:
            issuers.require_readable(sso.client_secret)
    identities.withdraw_outdated(runtime.store, sso)
    if runtime.store.read(trusts.any_active):
        issuers.require_extra("A trust")
        if runtime.settings.public_url is None:
            from oncegate.usecases.access.token_exchange import NO_AUDIENCE

            runtime.log.warning("trusts_unusable", advice=NO_AUDIENCE)
