"""The kinds of sender. To add one, write a subclass of `Provider` and list it here."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oncegate.domain.hooks.providers.base import Provider

_CLASSES = {
    "github": "github.GitHub",
    "gitea": "gitea.Gitea",
    "gitlab": "gitlab.GitLab",
    "gitlab-token": "gitlab.GitLabToken",
    "stripe": "stripe.Stripe",
    "slack": "slack.Slack",
    "standard": "standard.Standard",
    "alertmanager": "alertmanager.Alertmanager",
    "bearer": "bearer.Bearer",
}


@cache
def _load(name: str) -> "Provider":
    module, kind = _CLASSES[name].split(".")
    provider: Provider = getattr(import_module(f"{__name__}.{module}"), kind)()
    return provider


class _Providers(Mapping[str, "Provider"]):
    """The providers by name. Each is imported on first use."""

    def __getitem__(self, name: str) -> "Provider":
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)


PROVIDERS: Mapping[str, "Provider"] = _Providers()
