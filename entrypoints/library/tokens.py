"""`gate.tokens`."""

from collections.abc import Mapping

from oncegate.domain import filters
from oncegate.domain.access.tokens import Limits
from oncegate.domain.durations import Duration, optional_duration
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.secret import Secret
from oncegate.entrypoints.library.part import Names, Part, names
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views import IssuedToken, Token
from oncegate.usecases.access import tokens

TokenList = list[Token]


class Tokens(Part):
    def create(
        self,
        name: str,
        *,
        scopes: Names,
        jobs: Names = (),
        groups: Names = (),
        expires: Duration = "90d",
        allow_ips: Names = (),
        read_limit: int | None = None,
        trigger_limit: int | None = None,
        host_limit: int | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> IssuedToken:
        """Issue a token for the service account *name*. Its text is in `.token`, this once."""
        runtime, limits = self._runtime(), Limits(read_limit, trigger_limit, host_limit)
        spec = _spec(scopes, jobs, groups, allow_ips, expires, limits, metadata)
        return IssuedToken.issued(
            runtime.store.write(
                tokens.create, runtime.local_caller, runtime.keyring, runtime.policy, name, spec
            )
        )

    def get(self, key_id: str, *, account: str | None = None) -> Token:
        """With *account*, another account's token is not found. So too in `rotate` and `revoke`."""
        runtime = self._runtime()
        token = runtime.store.read(tokens.get, runtime.local_caller, key_id, account)
        return Token.of(token, runtime.now())

    def list(
        self,
        *,
        name: str | None = None,
        account: str | None = None,
        status: str | None = None,
        sort: str | None = None,
    ) -> TokenList:
        """Newest first. *name* matches any part of an account's name, and *account* the whole."""
        page = self._pages(tokens.page, self._filter(filters.Tokens, locals()))(EVERYTHING)
        now = self._runtime().now()
        return [Token.of(token, now) for token in page.records]

    def update(
        self,
        key_id: str,
        *,
        scopes: Names | None = None,
        jobs: Names | None = None,
        groups: Names | None = None,
        expires: Duration | None = None,
        allow_ips: Names | None = None,
        read_limit: int | None = None,
        trigger_limit: int | None = None,
        host_limit: int | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Token:
        """Replace what is given and keep the rest. Giving *jobs* or *groups* replaces both."""
        runtime, limits = self._runtime(), Limits(read_limit, trigger_limit, host_limit)
        spec = _spec(scopes, jobs, groups, allow_ips, expires, limits, metadata)
        token = runtime.store.write(
            tokens.update, runtime.local_caller, runtime.policy, key_id, spec
        )
        return Token.of(token, runtime.now())

    def rotate(
        self,
        key_id: str,
        *,
        overlap: Duration | None = None,
        expires: Duration | None = None,
        account: str | None = None,
    ) -> IssuedToken:
        """Issue a successor on the same terms. The old token ends at once, or after *overlap*."""
        runtime, lengths = self._runtime(), (optional_duration(overlap), optional_duration(expires))
        return IssuedToken.issued(
            runtime.store.write(
                tokens.rotate, runtime.local_caller, runtime.keyring, key_id, *lengths, account
            )
        )

    def revoke(self, key_id: str, *, account: str | None = None) -> Token:
        """End a token for good, and with it a predecessor that is still in its overlap."""
        runtime = self._runtime()
        return Token.of(
            runtime.store.write(tokens.revoke, runtime.local_caller, key_id, account), runtime.now()
        )

    def revoke_token(self, token: str) -> Token:
        """`revoke`, given the token's own text, as it might be found in a leak."""
        runtime, secret = self._runtime(), Secret(token.strip())
        revoked = runtime.store.write(
            tokens.revoke_leaked, runtime.local_caller, runtime.keyring, secret
        )
        return Token.of(revoked, runtime.now())

    def revoke_account(self, name: str) -> TokenList:
        """Revoke every token of a service account."""
        runtime = self._runtime()
        revoked = runtime.store.write(tokens.revoke_account, runtime.local_caller, name)
        return [Token.of(token, runtime.now()) for token in revoked]


class AsyncTokens(Async[Tokens]):
    create = Twin(Tokens.create)
    get = Twin(Tokens.get)
    list = Twin(Tokens.list)
    update = Twin(Tokens.update)
    rotate = Twin(Tokens.rotate)
    revoke = Twin(Tokens.revoke)
    revoke_token = Twin(Tokens.revoke_token)
    revoke_account = Twin(Tokens.revoke_account)


def _spec(
    scopes: Names | None,
    jobs: Names | None,
    groups: Names | None,
    allow_ips: Names | None,
    expires: Duration | None,
    limits: Limits,
    metadata: Mapping[str, str] | None,
) -> tokens.TokenSpec:
    def listed(given: Names | None) -> tuple[str, ...] | None:
        return None if given is None else names(given)

    lifetime = optional_duration(expires)
    return tokens.TokenSpec(
        listed(scopes), listed(jobs), listed(groups), listed(allow_ips), lifetime, limits, metadata
    )
