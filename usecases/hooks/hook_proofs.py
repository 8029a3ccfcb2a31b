"""Authenticating requests to a hook, and counting the requests that are refused."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from oncegate.domain.access.principals import HookPrincipal, Origin
from oncegate.domain.hooks import hooks
from oncegate.domain.hooks.hooks import Hook
from oncegate.domain.hooks.providers import PROVIDERS
from oncegate.domain.hooks.providers.base import Post
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen
from oncegate.ports.transaction import Tx


class HookKeys(Frozen):
    """A hook, with the secrets that work at the moment when a request arrives."""

    hook: Hook
    secrets: Mapping[int, Secret]
    now: datetime

    def prove(self, post: Post, origin: Origin) -> HookPrincipal | None:
        """Return the caller if a valid secret authenticates *post*.

        Each secret tried hashes the body.
        """
        hook = self.hook
        for generation, secret in self.secrets.items():
            if PROVIDERS[hook.provider].proves(post, secret, self.now):
                return HookPrincipal(
                    hook.tenant, hook.id, hook.name, hook.provider, generation, origin
                )
        return None


@dataclass(slots=True)
class Refusals:
    wrong_proofs: int = 0
    busy_answers: int = 0


def find_keys(tx: Tx, hook_id: str) -> HookKeys | None:
    hook = tx.hooks.get(hook_id) if hooks.ID.fullmatch(hook_id) else None
    if hook is None:
        return None
    stored = tx.hooks.secrets(hook_id)
    working = {number: each for number, each in stored.items() if hook.accepts(number, tx.now)}
    return HookKeys(hook, working, tx.now)


def count_refusals(tx: Tx, by_hook: Mapping[str, Refusals]) -> None:
    for hook_id in sorted(by_hook):
        tx.hooks.count(hook_id, by_hook[hook_id].wrong_proofs, by_hook[hook_id].busy_answers)
        if by_hook[hook_id].wrong_proofs:
            tx.hooks.note_wrong_proof(hook_id, tx.now)
