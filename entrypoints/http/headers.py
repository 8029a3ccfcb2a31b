"""The headers of every answer, most of which tell a browser how little it may do with it."""

from starlette.responses import Response

from oncegate.entrypoints.http.core.context import RequestContext

DEFAULTS = (
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"default-src 'none'; base-uri 'none'; frame-ancestors 'none'"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
)
_DEFAULT_NAMES = frozenset(name for name, _ in DEFAULTS)
_HSTS = {"host": b"max-age=31536000", "subdomains": b"max-age=31536000; includeSubDomains"}


def reached_by_https(context: RequestContext) -> bool:
    """A proxy may hide the scheme, in which case `public_url` tells it."""
    return context.secure or (context.runtime.settings.public_url or "").startswith("https:")


def stamp(response: Response, request_id: str, context: RequestContext) -> None:
    """Add the headers of every answer.

    An answer may have set any of the defaults itself, as a page does its policy.
    """
    headers = response.raw_headers
    if _DEFAULT_NAMES.isdisjoint(present := dict(headers)):
        headers += DEFAULTS
    else:
        headers += [header for header in DEFAULTS if header[0] not in present]
    headers.append((b"x-request-id", request_id.encode()))
    if reached_by_https(context):
        _add_hsts(context, response)


def _add_hsts(context: RequestContext, response: Response) -> None:
    """Add HSTS, except on localhost: it covers every port, and would break other local servers."""
    if value := _HSTS.get(context.runtime.settings.hsts):
        hosts = [host.partition(":")[0].lower() for host in context.headers(b"host")]
        is_direct = context.request.scope["scheme"] == "https"  # A proxy may rewrite the host.
        may_be_localhost = hosts == ["localhost"] if hosts else not context.remote
        if not (is_direct and may_be_localhost):
            response.raw_headers.append((b"strict-transport-security", value))
