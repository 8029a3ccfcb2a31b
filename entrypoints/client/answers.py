"""Reading what a gate, or a proxy in front of it, has answered."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from oncegate.domain import errors
from oncegate.entrypoints.views import View

V = TypeVar("V", bound=View)

ERRORS = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, errors.OncegateError) and "code" in vars(kind)
}


class Envelope(BaseModel):
    code: int
    message: str
    data: Any
    detail: str | None = None


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_transient(self) -> bool:
        """Whether the same request may fare better later."""
        return self.status in (408, 429, 502, 503, 504)

    @property
    def retry_after(self) -> int:
        seconds = self.headers.get("retry-after", "")
        return int(seconds[:9]) if seconds.isdecimal() else 0

    def data(self, view: type[V]) -> V:
        try:
            return view.model_validate(Envelope.model_validate_json(self.body).data)
        except ValidationError:
            raise self._foreign() from None

    def error(self) -> errors.OncegateError:
        if self.status == 429:
            return errors.RateLimited(self.retry_after)
        try:
            envelope = Envelope.model_validate_json(self.body)
        except ValidationError:
            return self._foreign()
        error = ERRORS.get(envelope.message, errors.OncegateError)(envelope.detail)
        error.code = envelope.message  # a newer gate may have one that has no class here
        return error

    def _foreign(self) -> errors.OncegateError:
        """The body is not repeated: a proxy's error page may quote the request's headers."""
        if self.is_transient:
            return errors.Unavailable(f"The server answered {self.status}.")
        if 300 <= self.status < 400:
            return errors.Misconfigured("The server answered with a redirect; none is followed.")
        return errors.Misconfigured(f"The server answered {self.status}, but not as a gate does.")
