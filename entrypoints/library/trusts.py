"""`gate.trusts`."""

import os
from collections.abc import Mapping
from pathlib import Path

from oncegate.domain import filters
from oncegate.domain.access.tokens import Limits
from oncegate.domain.access.trusts import GITHUB, GITLAB, TOKEN_LIFETIME, Workload
from oncegate.domain.errors import Invalid
from oncegate.domain.paging import EVERYTHING
from oncegate.entrypoints.bootstrap import issuers
from oncegate.entrypoints.library.part import Names, Part, names
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.trusts import Trust
from oncegate.usecases.access import trusts
from oncegate.usecases.access.tokens import TokenSpec

TrustList = list[Trust]


class Trusts(Part):
    def create(
        self,
        name: str,
        *,
        claims: Mapping[str, int | Names],
        scopes: Names,
        issuer: str | None = None,
        github: bool = False,
        gitlab: bool = False,
        jwks: str | os.PathLike[str] | None = None,
        jobs: Names = (),
        groups: Names = (),
        allow_ips: Names = (),
        read_limit: int | None = None,
        trigger_limit: int | None = None,
        host_limit: int | None = None,
    ) -> Trust:
        """Let ID tokens with these *claims* be exchanged for tokens of the account *name*.

        A claim with several values must have one of them. *github* and *gitlab* fill in the
        *issuer*, unless you give your own server's. With the JWK Set in the file *jwks*, the gate
        never asks the issuer for keys.
        """
        if github and gitlab:
            raise Invalid("A trust is for GitHub or for GitLab, not for both.")
        issuers.require_extra("A trust")
        workload = Workload.of(
            issuer,
            GITHUB if github else GITLAB if gitlab else None,
            {claim: _texts(values) for claim, values in claims.items()},
            None if jwks is None else issuers.read_keys(Path(jwks)),
        )
        limits = Limits(read_limit, trigger_limit, host_limit)
        spec = TokenSpec(
            names(scopes), names(jobs), names(groups), names(allow_ips), TOKEN_LIFETIME, limits
        )
        runtime = self._runtime()
        return Trust.of(
            runtime.store.write(
                trusts.create, runtime.local_caller, runtime.policy, name, workload, spec
            )
        )

    def list(
        self, *, name: str | None = None, status: str | None = None, sort: str | None = None
    ) -> TrustList:
        """Newest first."""
        page = self._pages(trusts.page, self._filter(filters.Trusts, locals()))(EVERYTHING)
        return [Trust.of(trust) for trust in page.records]

    def revoke(self, name: str) -> Trust:
        """End a trust for good, and with it the tokens that it has given out."""
        runtime = self._runtime()
        return Trust.of(runtime.store.write(trusts.revoke_named, runtime.local_caller, name))


class AsyncTrusts(Async[Trusts]):
    create = Twin(Trusts.create)
    list = Twin(Trusts.list)
    revoke = Twin(Trusts.revoke)


def _texts(values: int | Names) -> tuple[str, ...]:
    """A number or a truth value is compared as JSON writes it."""
    listed = (values,) if isinstance(values, int) else names(values)
    return tuple(str(value).lower() if isinstance(value, int) else value for value in listed)
