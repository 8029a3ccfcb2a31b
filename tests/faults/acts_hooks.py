"""The acts of hooks."""

import asyncio
from datetime import timedelta

from oncegate.domain.hooks.providers.base import Post
from oncegate.domain.jobs.subscriptions import Filter, Subscription
from oncegate.domain.lookups import Lookup
from oncegate.domain.paging import EVERYTHING
from oncegate.usecases.hooks import hook_deliveries, hook_proofs, hooks
from tests.support.driver import HERE

ON = (Subscription("shop", (Filter(Lookup("body.go"), (True,)),)),)


def furnish(w):
    w.job("hooked", on=ON)
    w.job("hooked-too", on=ON, pool="db")
    summary, secret = w.write(hooks.create, w.local_caller, "shop", "bearer", None)
    w.hook = summary.hook
    post = Post([(b"authorization", b"Bearer " + secret.raw)])
    w.sender = w.read(hook_proofs.find_keys, w.hook.id).prove(post, HERE)
    deliver(w, b"{}")


def deliver(w, body):
    async def here(work):
        return work()

    ports = w.store, w.runtime.patterns, here
    return asyncio.run(hook_deliveries.receive(*ports, w.sender, w.policy, Post((), body)))


READS = {
    "find a hook's keys": lambda w: w.read(hook_proofs.find_keys, w.hook.id),
    "list hooks": lambda w: w.read(hooks.page, w.ada, EVERYTHING),
    "list a hook's deliveries": lambda w: w.read(hooks.deliveries, w.ada, "shop", EVERYTHING),
    "find missing hooks": lambda w: w.read(hooks.missing, w.local_caller, ["shop", "other"]),
    "rehearse a delivery": lambda w: hook_deliveries.rehearse(
        w.store, w.runtime.patterns, w.local_caller, "shop", b"{}", None
    ),
}

WRITES = {
    "create a hook": lambda w: w.write(hooks.create, w.local_caller, "new", "github", None),
    "revoke a hook": lambda w: w.write(hooks.revoke, w.ada, "shop"),
}

# A repeated delivery starts nothing, but it does add a line to the hook's log.
UNKEYED = {
    "deliver to a hook": lambda w: deliver(w, b'{"go": true}'),
    "deliver what cannot be read": lambda w: deliver(w, b"{"),
    "rotate a hook": lambda w: w.write(hooks.rotate, w.local_caller, "shop", timedelta(1), None),
    "count a hook's refusals": lambda w: w.write(
        hook_proofs.count_refusals, {w.hook.id: hook_proofs.Refusals(1, 1)}
    ),
}
