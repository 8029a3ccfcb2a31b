"""The kinds of sender. To add one, write a subclass of `Provider` and list it here."""

from collections.abc import Mapping

from oncegate.domain.providers.alertmanager import Alertmanager
from oncegate.domain.providers.base import Provider
from oncegate.domain.providers.bearer import Bearer
from oncegate.domain.providers.gitea import Gitea
from oncegate.domain.providers.github import GitHub
from oncegate.domain.providers.gitlab import GitLab, GitLabToken
from oncegate.domain.providers.slack import Slack
from oncegate.domain.providers.standard import Standard
from oncegate.domain.providers.stripe import Stripe

PROVIDERS: Mapping[str, Provider] = {
    "github": GitHub(),
    "gitea": Gitea(),
    "gitlab": GitLab(),
    "gitlab-token": GitLabToken(),
    "stripe": Stripe(),
    "slack": Slack(),
    "standard": Standard(),
    "alertmanager": Alertmanager(),
    "bearer": Bearer(),
}
