"""`gate.trusts`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.trusts import GITHUB, GITLAB, TOKEN_LIFETIME, Workload
from oncegate.domain.errors import Invalid, NotFound
from oncegate.domain.paging import Page
from oncegate.entrypoints.library.inputs import (
    ALLOW_IPS,
    GROUPS,
    JOBS,
    SCOPES,
    HostLimit,
    Names,
    ReadLimit,
    TriggerLimit,
    names,
)
from oncegate.entrypoints.library.operations import (
    Input,
    Listing,
    Local,
    M,
    Part,
    Post,
)
from oncegate.entrypoints.library.tokens import token_spec
from oncegate.entrypoints.views.access import Trust
from oncegate.usecases.access import trusts

Name = Annotated[str, Input("The trust and its service account.", "NAME")]
JWKS = Input("The public keys of an issuer that cannot be reached.", "FILE")


class Trusts(Part[M]):
    @Local(adds=True)
    def create(
        self,
        name: Name,
        *,
        claims: Mapping[str, int | Names],
        scopes: Annotated[Names, SCOPES],
        issuer: Annotated[str | None, Input("Who signs the ID tokens.", "URL")] = None,
        github: Annotated[bool, Input("GitHub Actions signs them.")] = False,
        gitlab: Annotated[bool, Input("GitLab CI signs them.")] = False,
        jwks: Annotated[str | os.PathLike[str] | None, JWKS] = None,
        jobs: Annotated[Names, JOBS] = (),
        groups: Annotated[Names, GROUPS] = (),
        allow_ips: Annotated[Names, ALLOW_IPS] = (),
        read_limit: ReadLimit = None,
        trigger_limit: TriggerLimit = None,
        host_limit: HostLimit = None,
    ) -> Trust:
        """Let a pipeline exchange its ID token for a service token of 15 minutes.

        A claim with several values must have one of them. For a GitHub or GitLab server of your
        own, give the issuer as well.
        """
        from oncegate.entrypoints.bootstrap import issuers

        if github and gitlab:
            raise Invalid("A trust is for GitHub or for GitLab, not for both.")
        issuers.require_extra("A trust")
        workload = Workload.of(
            issuer,
            GITHUB if github else GITLAB if gitlab else None,
            {claim: _texts(values) for claim, values in claims.items()},
            None if jwks is None else issuers.read_keys(Path(jwks)),
        )
        spec = token_spec({**locals(), "expires": TOKEN_LIFETIME})
        return Trust.of(self._write(trusts.create, self._runtime.policy, name, workload, spec))

    @Listing("/trusts", Action.READ_TOKENS, "list_trusts", filters.Trusts)
    async def list(
        self, *, name: str | None = None, status: str | None = None, sort: str | None = None
    ) -> Page[Trust]:
        """List trusts, newest first."""
        return (await self._transport.page(trusts.page, filters.Trusts, locals())).map(Trust.of)

    @Post("/trusts/{id}/revoke", Action.REVOKE_TOKENS, "revoke_trust")
    async def revoke(self, name: Name) -> Trust:
        """End a trust, given by id or name, and with it the tokens that it has given out."""
        try:
            return Trust.of(await self._transport.write(trusts.revoke, name))
        except NotFound:
            return Trust.of(await self._transport.write(trusts.revoke_named, name))


def _texts(values: int | Names) -> tuple[str, ...]:
    """A number or a truth value is compared as JSON writes it."""
    listed = (values,) if isinstance(values, int) else names(values)
    return tuple(str(value).lower() if isinstance(value, int) else value for value in listed)
