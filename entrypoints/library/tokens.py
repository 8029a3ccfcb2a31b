"""`gate.tokens`."""

from oncegate.domain.durations import Duration, optional_duration
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.secret import Secret
from oncegate.domain.text import member
from oncegate.domain.tokens import Limits, TokenStatus
from oncegate.entrypoints.library.part import Names, Part, names
from oncegate.entrypoints.views import IssuedToken, Token
from oncegate.usecases import tokens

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
    ) -> IssuedToken:
        """Issue a token for the service account *name*. Its text is in `.token`, this once."""
        core, limits = self._core(), Limits(read_limit, trigger_limit, host_limit)
        wishes = _wishes(scopes, jobs, groups, allow_ips, expires, limits)
        return IssuedToken.issued(
            core.store.write(tokens.create, core.operator, core.keyring, core.policy, name, wishes)
        )

    def list(self, *, name: str | None = None, status: str | None = None) -> TokenList:
        """Newest first. *name* matches any part of an account's name."""
        core, wanted = self._core(), member(status, TokenStatus, "status") if status else None
        page = core.store.read(tokens.page, core.operator, name, wanted, EVERYTHING)
        return [Token.of(token, core.now()) for token in page.records]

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
    ) -> Token:
        """Replace what is given and keep the rest. Giving *jobs* or *groups* replaces both."""
        core, limits = self._core(), Limits(read_limit, trigger_limit, host_limit)
        wishes = _wishes(scopes, jobs, groups, allow_ips, expires, limits)
        token = core.store.write(tokens.update, core.operator, core.policy, key_id, wishes)
        return Token.of(token, core.now())

    def rotate(
        self, key_id: str, *, overlap: Duration | None = None, expires: Duration | None = None
    ) -> IssuedToken:
        """Issue a successor on the same terms. The old token ends at once, or after *overlap*."""
        core, lengths = self._core(), (optional_duration(overlap), optional_duration(expires))
        return IssuedToken.issued(
            core.store.write(tokens.rotate, core.operator, core.keyring, key_id, *lengths)
        )

    def revoke(self, key_id: str) -> Token:
        """End a token for good, and with it a predecessor that is still in its overlap."""
        core = self._core()
        return Token.of(core.store.write(tokens.revoke, core.operator, key_id), core.now())

    def revoke_token(self, token: str) -> Token:
        """`revoke`, given the token's own text, as it might be found in a leak."""
        core, secret = self._core(), Secret(token.strip())
        revoked = core.store.write(tokens.revoke_leaked, core.operator, core.keyring, secret)
        return Token.of(revoked, core.now())

    def revoke_account(self, name: str) -> TokenList:
        """Revoke every token of a service account."""
        core = self._core()
        revoked = core.store.write(tokens.revoke_account, core.operator, name)
        return [Token.of(token, core.now()) for token in revoked]


def _wishes(
    scopes: Names | None,
    jobs: Names | None,
    groups: Names | None,
    allow_ips: Names | None,
    expires: Duration | None,
    limits: Limits,
) -> tokens.Wishes:
    def listed(given: Names | None) -> tuple[str, ...] | None:
        return None if given is None else names(given)

    lifetime = optional_duration(expires)
    return tokens.Wishes(
        listed(scopes), listed(jobs), listed(groups), listed(allow_ips), lifetime, limits
    )
