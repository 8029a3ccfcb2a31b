"""`gate.hooks`."""

from datetime import datetime
from typing import Annotated

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.durations import Duration, optional_duration
from oncegate.domain.errors import TooLarge
from oncegate.domain.hooks.hook_bodies import MAX_BODY
from oncegate.domain.hooks.providers import PROVIDERS
from oncegate.domain.paging import Page
from oncegate.domain.secret import Secret
from oncegate.entrypoints.library.inputs import (
    LIMIT,
)
from oncegate.entrypoints.library.operations import (
    Input,
    Listing,
    Local,
    M,
    Part,
    Post,
)
from oncegate.entrypoints.views.hooks import Hook, HookDelivery, HookTrial, IssuedHook
from oncegate.usecases.hooks import hooks

Name = Annotated[str, Input("The hook's name.", "NAME")]
PROVIDER = Input(f"The kind of sender: {', '.join(PROVIDERS)}.", "NAME")
OVERLAP = Input("How long the old secret still works.", "DURATION")
EVENT = Input("The event, which GitHub and Gitea send in a header.", "NAME")
Trials = list[HookTrial]


class Hooks(Part[M]):
    @Local(adds=True)
    def create(
        self, name: Name, *, provider: Annotated[str, PROVIDER], secret: str | None = None
    ) -> IssuedHook:
        """Make a hook. Unless you give a secret, a random one is made and shown this once."""
        summary, stored = self._write(hooks.create, name, provider, _given(secret))
        return IssuedHook.of(summary, secret=stored.value)

    @Listing("/hooks", Action.READ_HOOKS, "list_hooks", filters.Hooks)
    async def list(
        self, *, name: str | None = None, status: str | None = None, sort: str | None = None
    ) -> Page[Hook]:
        """List hooks, the active ones first."""
        return (await self._transport.page(hooks.page, filters.Hooks, locals())).map(Hook.of)

    @Local()
    def rotate(
        self,
        name: Name,
        *,
        overlap: Annotated[Duration | None, OVERLAP] = None,
        secret: str | None = None,
    ) -> IssuedHook:
        """Give a hook a new secret. Its path stays."""
        summary, stored = self._write(
            hooks.rotate, name, optional_duration(overlap), _given(secret)
        )
        return IssuedHook.of(summary, secret=stored.value)

    @Post("/hooks/{id}/revoke", Action.REVOKE_HOOKS, "revoke_hook")
    async def revoke(self, name: Name) -> Hook:
        """End a hook for good. Its name is then free for a new hook."""
        return Hook.of(await self._transport.write(hooks.revoke, name))

    @Listing(
        "/hooks/{id}/deliveries", Action.READ_HOOKS, "list_hook_deliveries", filters.HookDeliveries
    )
    async def deliveries(
        self,
        name: Name,
        *,
        event: str | None = None,
        outcome: str | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        sort: str | None = None,
        limit: Annotated[int, LIMIT] = 50,
    ) -> Page[HookDelivery]:
        """List a hook's latest deliveries and what came of each, newest first."""
        found = await self._transport.page(hooks.deliveries, filters.HookDeliveries, locals(), name)
        return found.map(HookDelivery.copy_of)

    @Local()
    def test(
        self, name: Name, body: bytes | str, *, event: Annotated[str | None, EVENT] = None
    ) -> Trials:
        """Say what a delivery would start, and start nothing."""
        from oncegate.usecases.hooks import hook_deliveries

        runtime, data = self._runtime, body.encode() if isinstance(body, str) else body
        if len(data) > MAX_BODY:
            raise TooLarge(f"The body is larger than {MAX_BODY // 2**20} MiB.")
        plans = hook_deliveries.rehearse(
            runtime.store, runtime.patterns, runtime.local_caller, name, data, event
        )
        return HookTrial.all_of(plans)


def _given(secret: str | None) -> Secret | None:
    return None if secret is None else Secret(secret)
