"""The errors that Oncegate raises.

`code` is stable and meant for programs; the text is one sentence for people. Neither ever holds a
secret. A text that the console can show is a `Message`, which has a more specific code.
"""

import math

from oncegate.domain.messages import message


class OncegateError(Exception):
    """The root of every error that Oncegate raises on purpose."""

    code = "internal_error"
    detail: str = message("internal_error", "Something went wrong.")

    def __init__(self, detail: str | None = None) -> None:
        self.detail = detail or self.detail
        super().__init__(self.detail)


class Misconfigured(OncegateError):
    """A setting, key, home or database is missing or wrong."""


class Unavailable(OncegateError):
    """The store or the rate limiter failed.

    A write may have committed, so retry with the same idempotency key.
    """

    code = "service_unavailable"
    detail = message(
        "service_unavailable",
        "The service is unavailable; try again with the same idempotency key.",
    )


class Damaged(Unavailable):
    """A stored value cannot be decrypted, and a retry will not help."""


class EvidenceFolderFailed(Unavailable):
    """The folder of evidence has no room for a file, or cannot be read or written."""


class PepperMissing(Unavailable):
    """This process lacks the pepper that a stored value needs. Another process may have it."""


class Invalid(OncegateError, ValueError):
    code = "invalid_request"


class InvalidKey(Invalid):
    code = "invalid_idempotency_key"
    detail = message(
        "invalid_idempotency_key",
        "An idempotency key of 8 to 128 of A-Z a-z 0-9 . _ : / + = @ - is required.",
    )


class InvalidParams(Invalid):
    code = "invalid_params"


class TooLarge(Invalid):
    code = "payload_too_large"


class HeadersTooLarge(Invalid):
    code = "headers_too_large"
    detail = message("headers_too_large", "The request's headers are larger than 64 KiB.")


class TooSlow(Invalid):
    code = "request_timeout"
    detail = message("request_timeout", "The request took too long to arrive.")


class WrongMediaType(Invalid):
    code = "unsupported_media_type"


class KeyReused(Invalid):
    code = "idempotency_key_reused"
    detail = message(
        "idempotency_key_reused", "This idempotency key was already used with other parameters."
    )


class Unauthenticated(OncegateError):
    """A credential was refused. Raise it without a text, so that the caller cannot tell why."""

    code = "unauthenticated"
    detail = message("unauthenticated", "Sign in first.")


class InvalidToken(Unauthenticated):
    code = "invalid_token"
    detail = message("invalid_token", "The token is missing or not valid.")


class InvalidCredentials(Unauthenticated):
    code = "invalid_credentials"
    detail = message("invalid_credentials", "The credentials are not valid.")


class CodeRequired(InvalidCredentials):
    code = "code_required"
    detail = message("code_required", "Send the password again, with a code of the second factor.")


class Forbidden(OncegateError):
    code = "permission_denied"


class InsufficientScope(Forbidden):
    code = "insufficient_scope"


class JobAccessDenied(Forbidden):
    code = "job_access_denied"
    detail = message("job_access_denied", "This job is outside the credential's grant.")


class ExecutionAccessDenied(Forbidden):
    code = "execution_access_denied"
    detail = message("execution_access_denied", "The credential may not access this execution.")


class OutputNotShared(Forbidden):
    code = "output_not_shared"
    detail = "The job does not share its output."


class CsrfFailed(Forbidden):
    code = "csrf_failed"
    detail = message(
        "csrf_failed", "The CSRF token is missing or stale; reload the page and try again."
    )


class SecondFactorRequired(Forbidden):
    code = "second_factor_required"
    detail = message("second_factor_required", "Set up a second factor first.")


class TlsRequired(Forbidden):
    code = "tls_required"
    detail = message(
        "tls_required", "Plain HTTP may carry credentials only on loopback; use HTTPS."
    )


class NotFound(OncegateError):
    code = "not_found"
    detail = message("not_found", "The requested item does not exist.")


class JobNotFound(NotFound):
    code = "job_not_found"
    detail = message("job_not_found", "There is no such job.")


class ExecutionNotFound(NotFound):
    code = "execution_not_found"
    detail = message("execution_not_found", "There is no such execution.")


class Conflict(OncegateError):
    code = "conflict"


class JobNotTriggerable(Conflict):
    code = "job_not_triggerable"
    detail = message("job_not_triggerable", "The job is disabled.")


class InProgress(Conflict):
    code = "idempotency_request_in_progress"
    detail = message(
        "idempotency_request_in_progress",
        "The first request with this idempotency key has not been answered yet.",
    )


class OutcomeUnknown(Conflict):
    code = "idempotency_outcome_unknown"
    detail = message(
        "idempotency_outcome_unknown",
        "The first request with this idempotency key was interrupted, and may have taken effect.",
    )


class LeaseLost(Conflict):
    code = "lease_lost"
    detail = message("lease_lost", "This attempt is not held by the caller.")


class RateLimited(OncegateError):
    code = "rate_limit_exceeded"

    def __init__(self, retry_after: float) -> None:
        self.retry_after = max(1, math.ceil(retry_after))
        super().__init__(
            message(
                "rate_limit_exceeded",
                "Too many requests; try again in %(seconds)s s.",
                seconds=self.retry_after,
            )
        )
