"""Connecting to a gate, as the client and a remote worker do: where a secret may be sent."""

import os
import ssl

import httpx2

from oncegate.domain import errors
from oncegate.domain.access.grants import is_loopback

# What OpenSSL reports, depending on its version, when a server answers without TLS.
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")


def http_client(base: httpx2.URL, ca_file: str | os.PathLike[str] | None) -> httpx2.Client:
    verify = httpx2.create_ssl_context() if ca_file is None else _trusting(ca_file)
    try:
        return httpx2.Client(
            base_url=base,
            headers={"User-Agent": "oncegate"},
            verify=verify,
            # A proxy has its own loopback, and over plain HTTP it would read the token.
            trust_env=not is_loopback(base.host),
            follow_redirects=False,
        )
    except ImportError:
        raise errors.Misconfigured(
            "The environment names a SOCKS proxy, which needs: pip install 'httpx2[socks]'."
        ) from None
    except (ValueError, httpx2.InvalidURL):  # Its text may quote the proxy's password.
        raise errors.Misconfigured(
            "HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must be http, https or socks5 URLs, "
            "and NO_PROXY a list of hosts."
        ) from None


def checked_url(url: str) -> httpx2.URL:
    # The URL is never repeated: it may hold a password, or be the token in the wrong place.
    wrong = "The URL must be like https://gate.example.com, with no user, query or fragment."
    try:
        base = httpx2.URL(url.strip())
        host, port = base.host, base.port or 0
    except (httpx2.InvalidURL, ValueError):
        raise errors.Invalid(wrong) from None
    if base.scheme not in ("http", "https") or not host or not 0 <= port <= 65535:
        raise errors.Invalid(wrong)
    if base.userinfo or "?" in url or "#" in url:
        raise errors.Invalid(wrong)
    if base.scheme == "http" and not is_loopback(host):
        raise errors.TlsRequired
    return base


def _trusting(ca_file: str | os.PathLike[str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise errors.Misconfigured(f"Cannot use the CA file {ca_file}: {cause}.") from None
    return context


def unreached(url: str, error: BaseException) -> errors.OncegateError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):  # trying again would not mend it
        why = cause.verify_message.rstrip(".")
        return errors.Misconfigured(f"The certificate of {url} was refused: {why}.")
    if getattr(cause, "reason", None) in _NOT_TLS:
        return errors.Unavailable(
            f"Cannot connect to {url}: the answer was not TLS. "
            "Check the port, and that the gate was started with --tls-cert."
        )
    why = f": {cause.strerror}" if isinstance(cause, OSError) and cause.strerror else ""
    return errors.Unavailable(f"Cannot connect to {url}{why}.")


def unanswered(url: str, error: httpx2.RequestError) -> errors.Unavailable:
    """A TLS port hangs up on plain HTTP just as a gate that stops does, so both are retried."""
    may_need_tls = url.startswith("http:") and not isinstance(error, httpx2.TimeoutException)
    hint = " If the gate serves TLS, the URL must begin with https://." if may_need_tls else ""
    return errors.Unavailable(f"No whole answer came from {url}.{hint}")
