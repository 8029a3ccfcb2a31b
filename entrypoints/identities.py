"""What a server checks of trusts and single sign-on before its first request."""

from oncegate.entrypoints.bootstrap import issuers
from oncegate.entrypoints.runtime import Runtime
from oncegate.usecases import exchange, trusts


def prepare_identities(runtime: Runtime) -> None:
    """Refuse to serve trusts that could never be checked."""
    if runtime.store.read(trusts.any_active):
        issuers.require_extra("A trust")
        if runtime.settings.public_url is None:
            runtime.log.warning("trusts_unusable", advice=exchange.NO_AUDIENCE)
