"""`gate.hooks`."""

from datetime import datetime

from oncegate.domain import filters
from oncegate.domain.durations import Duration, duration
from oncegate.domain.errors import TooLarge
from oncegate.domain.hooks.hook_bodies import MAX_BODY
from oncegate.domain.paging import EVERYTHING, Paging
from oncegate.domain.secret import Secret
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.hooks import Hook, HookDelivery, HookTrial, IssuedHook
from oncegate.usecases.hooks import hooks

HookList = list[Hook]
DeliveryList = list[HookDelivery]
TrialList = list[HookTrial]


class Hooks(Part):
    def create(self, name: str, *, provider: str, secret: str | None = None) -> IssuedHook:
        """Without a *secret*, a random one is made. It is in `.secret`, this once."""
        runtime = self._runtime()
        summary, stored = runtime.store.write(
            hooks.create, runtime.local_caller, name, provider, _given(secret)
        )
        return IssuedHook.of(summary, secret=stored.value)

    def list(
        self, *, name: str | None = None, status: str | None = None, sort: str | None = None
    ) -> HookList:
        page = self._pages(hooks.page, self._filter(filters.Hooks, locals()))(EVERYTHING)
        return [Hook.of(summary) for summary in page.records]

    def rotate(
        self, name: str, *, overlap: Duration | None = None, secret: str | None = None
    ) -> IssuedHook:
        """Give it a new secret. The old one ends at once, or after *overlap*."""
        runtime, span = self._runtime(), None if overlap is None else duration(overlap)
        summary, stored = runtime.store.write(
            hooks.rotate, runtime.local_caller, name, span, _given(secret)
        )
        return IssuedHook.of(summary, secret=stored.value)

    def revoke(self, name: str) -> Hook:
        """End it for good. Its name is then free for a new hook."""
        runtime = self._runtime()
        return Hook.of(runtime.store.write(hooks.revoke, runtime.local_caller, name))

    def deliveries(
        self,
        name: str,
        *,
        event: str | None = None,
        outcome: str | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        sort: str | None = None,
        limit: int = 50,
    ) -> DeliveryList:
        """The latest proven deliveries and what came of each, newest first."""
        runtime, where = self._runtime(), self._filter(filters.HookDeliveries, locals())
        page = runtime.store.read(
            hooks.deliveries, runtime.local_caller, name, Paging(size=limit), where
        )
        return [HookDelivery.copy_of(delivery) for delivery in page.records]

    def test(self, name: str, body: bytes | str, *, event: str | None = None) -> TrialList:
        """Say what a delivery of *body* would start. This starts nothing."""
        from oncegate.usecases.hooks import hook_deliveries

        runtime, data = self._runtime(), body.encode() if isinstance(body, str) else body
        if len(data) > MAX_BODY:
            raise TooLarge(f"The body is larger than {MAX_BODY // 2**20} MiB.")
        plans = hook_deliveries.rehearse(
            runtime.store, runtime.patterns, runtime.local_caller, name, data, event
        )
        return HookTrial.all_of(plans)


class AsyncHooks(Async[Hooks]):
    create = Twin(Hooks.create)
    list = Twin(Hooks.list)
    rotate = Twin(Hooks.rotate)
    revoke = Twin(Hooks.revoke)
    deliveries = Twin(Hooks.deliveries)
    test = Twin(Hooks.test)


def _given(secret: str | None) -> Secret | None:
    return None if secret is None else Secret(secret)
