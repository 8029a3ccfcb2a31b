"""Verifying a broker's certificate and name. Left to itself, kombu verifies neither."""

import ssl
from urllib.parse import parse_qs, urlencode, urlsplit


def verifying_settings(broker_url: str) -> dict[str, object]:
    """The Celery settings that name the broker. Several URLs for failover are joined by `;`."""
    url = ";".join(map(_verifying_url, broker_url.split(";")))
    settings: dict[str, object] = {"broker_read_url": url, "broker_write_url": url}
    if urlsplit(url).scheme == "amqps":
        # kombu fills in a `server_hostname` of None with the host that it connects to.
        settings["broker_use_ssl"] = {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": None}
    return settings


def certificate_fault(error: BaseException | None) -> str | None:
    """Why a certificate was refused, if that is what led to this error."""
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return error.verify_message.rstrip(".")
        error = error.__cause__ or error.__context__
    return None


def _verifying_url(url: str) -> str:
    """Any `ssl_` option in a Redis URL replaces all of `broker_use_ssl`, so ours go there too."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    given = parse_qs(parts.query)
    defaults = {"ssl_cert_reqs": "required"}
    if given.get("ssl_cert_reqs") not in (["none"], ["CERT_NONE"]):
        defaults["ssl_check_hostname"] = "true"
    missing = urlencode({name: value for name, value in defaults.items() if name not in given})
    return parts._replace(query="&".join(filter(None, [parts.query, missing]))).geturl()
