"""`gate.tokens`."""

from collections.abc import Mapping
from typing import Annotated, Any

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.tokens import Limits
from oncegate.domain.access.tokens import Token as StoredToken
from oncegate.domain.durations import Duration, optional_duration
from oncegate.domain.errors import Conflict
from oncegate.domain.paging import Page
from oncegate.domain.secret import Secret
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
from oncegate.entrypoints.views import IssuedToken, Token
from oncegate.usecases.access import tokens
from oncegate.usecases.jobs.jobs import review_groups

KeyId = Annotated[str, Input("As 'tokens list' shows it.", "KEY_ID")]
EXPIRES = Input("How long it lasts from now, such as 30d.", "DURATION")
OVERLAP = Input("How long the old token still works.", "DURATION")
Metadata = Annotated[
    Mapping[str, str] | None, Input("A note for the host application.", "NAME=VALUE")
]
TokenList = list[Token]
ISSUES: dict[str, Any] = {"status": 201, "refuses": (Conflict,)}


class Tokens(Part[M]):
    """With `account`, a method treats another account's token as one that does not exist."""

    @Post("/tokens", Action.CREATE_TOKENS, "create_token", body="TokenBody", adds=True, **ISSUES)
    async def create(
        self,
        name: Annotated[str, Input("The service account.", "NAME")],
        *,
        scopes: Annotated[Names, SCOPES],
        jobs: Annotated[Names, JOBS] = (),
        groups: Annotated[Names, GROUPS] = (),
        expires: Annotated[Duration, EXPIRES] = "90d",
        allow_ips: Annotated[Names, ALLOW_IPS] = (),
        read_limit: ReadLimit = None,
        trigger_limit: TriggerLimit = None,
        host_limit: HostLimit = None,
        metadata: Metadata = None,
    ) -> IssuedToken:
        """Issue a token. Its text is shown this once."""
        spec, runtime = token_spec(locals()), self._runtime
        remarks = await self._transport.read(review_groups, spec.groups or ())
        issued = await self._transport.write(
            tokens.create, runtime.keyring, runtime.policy, name, spec, self._transport.form_key
        )
        return IssuedToken.issued(issued, remarks)

    @Local(command=False)
    def get(self, key_id: KeyId, *, account: str | None = None) -> Token:
        return self._view(self._read(tokens.get, key_id, account))

    @Listing("/tokens", Action.READ_TOKENS, "list_tokens", filters.Tokens)
    async def list(
        self,
        *,
        name: str | None = None,
        account: str | None = None,
        status: str | None = None,
        sort: str | None = None,
    ) -> Page[Token]:
        """List tokens, newest first."""
        return (await self._transport.page(tokens.page, filters.Tokens, locals())).map(self._view)

    @Local()
    def update(
        self,
        key_id: KeyId,
        *,
        scopes: Annotated[Names | None, SCOPES] = None,
        jobs: Annotated[Names | None, JOBS] = None,
        groups: Annotated[Names | None, GROUPS] = None,
        expires: Annotated[Duration | None, EXPIRES] = None,
        allow_ips: Annotated[Names | None, ALLOW_IPS] = None,
        read_limit: ReadLimit = None,
        trigger_limit: TriggerLimit = None,
        host_limit: HostLimit = None,
        metadata: Metadata = None,
    ) -> Token:
        """Change what a token allows.

        What is given is replaced, and the rest is kept. A job or a group replaces the whole grant.
        """
        spec = token_spec(locals())
        return self._view(self._write(tokens.update, self._runtime.policy, key_id, spec))

    @Post(
        "/tokens/{keyId}/rotate",
        Action.ROTATE_TOKENS,
        "rotate_token",
        body="RotationBody",
        **ISSUES,
    )
    async def rotate(
        self,
        key_id: KeyId,
        *,
        overlap: Annotated[Duration | None, OVERLAP] = None,
        expires: Annotated[Duration | None, EXPIRES] = None,
        account: str | None = None,
    ) -> IssuedToken:
        """Issue a successor on the same terms. The old token ends at once, or after the overlap."""
        lengths = optional_duration(overlap), optional_duration(expires, "d")
        issued = await self._transport.write(
            tokens.rotate, self._runtime.keyring, key_id, *lengths, account
        )
        return IssuedToken.issued(issued)

    @Post("/tokens/{keyId}/revoke", Action.REVOKE_TOKENS, "revoke_token")
    async def revoke(self, key_id: KeyId, *, account: str | None = None) -> Token:
        """End a token for good, and with it a predecessor that is still in its overlap."""
        return self._view(await self._transport.write(tokens.revoke, key_id, account))

    @Local(command=False)
    def revoke_token(self, token: str) -> Token:
        """`revoke`, given the token's own text, as it might be found in a leak."""
        secret = Secret(token.strip())
        return self._view(self._write(tokens.revoke_leaked, self._runtime.keyring, secret))

    @Local(command=False)
    def revoke_account(self, name: str) -> TokenList:
        """Revoke every token of a service account."""
        return [self._view(token) for token in self._write(tokens.revoke_account, name)]

    def _view(self, token: StoredToken) -> Token:
        return Token.of(token, self._runtime.now())


def token_spec(arguments: Mapping[str, Any]) -> tokens.TokenSpec:
    """Pick a token's terms out of the arguments of an operation."""
    return tokens.TokenSpec(
        scopes=names(arguments["scopes"]),
        jobs=names(arguments["jobs"]),
        groups=names(arguments["groups"]),
        networks=names(arguments["allow_ips"]),
        lifetime=optional_duration(arguments["expires"], "d"),
        limits=Limits(arguments["read_limit"], arguments["trigger_limit"], arguments["host_limit"]),
        metadata=arguments.get("metadata"),
    )
