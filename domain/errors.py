"""Every way in which the gate says no.

`code` is stable and meant for programs; the text is one sentence for people. Neither ever holds
a secret.
"""

import math


class OncegateError(Exception):
    """The root of every error that Oncegate raises on purpose."""

    code = "internal_error"
    detail = "Something went wrong."

    def __init__(self, detail: str | None = None) -> None:
        self.detail = detail or self.detail
        super().__init__(self.detail)


class Misconfigured(OncegateError):
    """A setting, key, home or database is missing or wrong."""


class Unavailable(OncegateError):
    """The store or the limiter failed. A write may have landed, so retry with the same key."""

    code = "service_unavailable"
    detail = "The service is unavailable; try again with the same idempotency key."


class Damaged(Unavailable):
    """A stored value does not decrypt, and never will."""


class PepperMissing(Unavailable):
    """This process lacks a pepper, which another may have."""


class Invalid(OncegateError, ValueError):
    code = "invalid_request"


class InvalidKey(Invalid):
    code = "invalid_idempotency_key"
    detail = "An idempotency key of 8 to 128 of A-Z a-z 0-9 . _ : / + = @ - is required."


class InvalidParams(Invalid):
    code = "invalid_params"


class TooLarge(Invalid):
    code = "payload_too_large"


class HeadersTooLarge(Invalid):
    code = "headers_too_large"
    detail = "The request's headers are larger than 64 KiB."


class TooSlow(Invalid):
    code = "request_timeout"
    detail = "The request took too long to arrive."


class WrongMediaType(Invalid):
    code = "unsupported_media_type"


class KeyReused(Invalid):
    code = "idempotency_key_reused"
    detail = "This idempotency key was already used with other parameters."


class Unauthenticated(OncegateError):
    """A refused credential. It is raised without a text, so that every cause reads alike."""

    code = "unauthenticated"
    detail = "Sign in first."


class InvalidToken(Unauthenticated):
    code = "invalid_token"
    detail = "The token is missing or not valid."


class InvalidCredentials(Unauthenticated):
    code = "invalid_credentials"
    detail = "The credentials are not valid."


class Forbidden(OncegateError):
    code = "permission_denied"


class InsufficientScope(Forbidden):
    code = "insufficient_scope"


class JobAccessDenied(Forbidden):
    code = "job_access_denied"
    detail = "This job is outside the credential's grant."


class ExecutionAccessDenied(Forbidden):
    code = "execution_access_denied"
    detail = "This execution is not open to the credential."


class CsrfFailed(Forbidden):
    code = "csrf_failed"
    detail = "The CSRF token is missing or stale; reload the page and try again."


class TlsRequired(Forbidden):
    code = "tls_required"
    detail = "Credentials travel over plain HTTP only on loopback; use HTTPS."


class NotFound(OncegateError):
    code = "not_found"
    detail = "There is no such thing."


class JobNotFound(NotFound):
    code = "job_not_found"
    detail = "There is no such job."


class ExecutionNotFound(NotFound):
    code = "execution_not_found"
    detail = "There is no such execution."


class Conflict(OncegateError):
    code = "conflict"


class JobNotTriggerable(Conflict):
    code = "job_not_triggerable"
    detail = "The job is disabled."


class InProgress(Conflict):
    code = "idempotency_request_in_progress"
    detail = "The first request with this idempotency key has not been answered yet."


class OutcomeUnknown(Conflict):
    code = "idempotency_outcome_unknown"
    detail = "The first request with this idempotency key broke off, and may have taken effect."


class LeaseLost(Conflict):
    code = "lease_lost"
    detail = "This attempt is not held by the caller."


class RateLimited(OncegateError):
    code = "rate_limit_exceeded"

    def __init__(self, retry_after: float) -> None:
        self.retry_after = max(1, math.ceil(retry_after))
        super().__init__(f"Too many requests; try again in {self.retry_after} s.")
