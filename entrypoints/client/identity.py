"""A pipeline's own ID token, which the client exchanges for a service token."""

import os
from dataclasses import dataclass
from pathlib import Path

import httpx2

from oncegate.domain import errors
from oncegate.domain.access.id_tokens import MAX_ID_TOKEN, is_safe_url
from oncegate.domain.secret import Secret

TOKEN, TOKEN_FILE = "ONCEGATE_ID_TOKEN", "ONCEGATE_ID_TOKEN_FILE"
GITHUB_URL, GITHUB_TOKEN = "ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"

MISSING = (
    f"There is no token, and no ID token to exchange: set {TOKEN} or {TOKEN_FILE}, or give a "
    "GitHub job the permission 'id-token: write'."
)


def is_available() -> bool:
    return any(os.environ.get(name) for name in (TOKEN, TOKEN_FILE, GITHUB_URL))


@dataclass(frozen=True, slots=True)
class Identity:
    """*tenant* and *trust* choose among several trusts that match."""

    tenant: str | None = None
    trust: str | None = None

    def __post_init__(self) -> None:
        if not is_available():
            raise errors.Invalid(MISSING)

    def exchange_body(self, audience: str, timeout: float) -> dict[str, str | None]:
        token = _id_token(audience, timeout)
        return {"token": token.value.strip(), "tenant": self.tenant, "trust": self.trust}


def _id_token(audience: str, timeout: float) -> Secret:
    """Read the ID token anew: Kubernetes rotates its file, and GitHub's expire in minutes."""
    if text := os.environ.get(TOKEN):
        return Secret(text)
    if path := os.environ.get(TOKEN_FILE):
        try:
            with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
                return Secret(file.read(MAX_ID_TOKEN + 1))
        except OSError as error:  # The path is not repeated, as it may be the token itself.
            raise errors.Misconfigured(f"Cannot read {TOKEN_FILE}: {error.strerror}.") from None
    return _from_github(audience, timeout)


def _from_github(audience: str, timeout: float) -> Secret:
    url, bearer = os.environ.get(GITHUB_URL, ""), os.environ.get(GITHUB_TOKEN, "")
    if not (is_safe_url(url) and bearer):
        raise errors.Misconfigured(f"{GITHUB_URL} must be an HTTPS URL, with {GITHUB_TOKEN} set.")
    try:
        answer = httpx2.get(
            httpx2.URL(url).copy_add_param("audience", audience),
            headers={"Authorization": f"Bearer {bearer}", "User-Agent": "oncegate"},
            timeout=timeout,
            trust_env=url.startswith("https:"),
        )
    except httpx2.RequestError:
        raise errors.Unavailable("GitHub did not answer the request for an ID token.") from None
    passing = answer.status_code == 429 or answer.is_server_error
    try:
        return Secret(str(answer.raise_for_status().json()["value"]))
    except (httpx2.HTTPStatusError, ValueError, KeyError, TypeError):
        kind = errors.Unavailable if passing else errors.Misconfigured
        raise kind(f"GitHub answered {answer.status_code}, and gave no ID token.") from None
