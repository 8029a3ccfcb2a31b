"""Taking one file out of a multipart body as it arrives. Starlette's parser spools it first."""

import logging
from collections.abc import Callable

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from oncegate.domain.errors import Invalid

FIELD = b"file"
MAX_PARTS = 16

_SILENT = logging.Logger(__name__, logging.CRITICAL)
_MALFORMED = "The body is not well-formed multipart/form-data."


class FilePart:
    """Passes the bytes of the field `file` to *write*, and skips the other fields."""

    def __init__(self, content_type: str, write: Callable[[bytes], None]) -> None:
        self._write = write
        self._header, self._disposition = bytearray(), ""
        self._name: str | None = None
        self._parts, self._inside, self._ended = 0, False, False
        if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
            raise Invalid("The Content-Type names no multipart boundary.")
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._on_header,
                    "on_header_value": self._on_value,
                    "on_header_end": self._on_header_end,
                    "on_headers_finished": self._on_part,
                    "on_part_data": self._on_data,
                    "on_end": self._on_end,
                },
            )
        except FormParserError:
            raise Invalid(_MALFORMED) from None
        self._parser.logger = _SILENT  # Its warnings would quote the body.

    def feed(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise Invalid(_MALFORMED) from None

    def finish(self) -> str:
        """Check that the body was whole, and return the file's name as it was sent."""
        if not self._ended:
            raise Invalid("The multipart body ends before its last boundary.")
        if self._name is None:
            raise Invalid("The body has no field named 'file'.")
        return self._name

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end].lower()

    def _on_value(self, data: bytes, start: int, end: int) -> None:
        if self._header == b"content-disposition":
            self._disposition += data[start:end].decode("latin-1")

    def _on_header_end(self) -> None:
        self._header.clear()

    def _on_part(self) -> None:
        options = parse_options_header(self._disposition)[1]
        self._disposition, self._parts = "", self._parts + 1
        if self._parts > MAX_PARTS:
            raise Invalid(f"The body has more than {MAX_PARTS} fields.")
        self._inside = options.get(b"name") == FIELD
        if self._inside:
            if self._name is not None:
                raise Invalid("The body has two fields named 'file'; send one a request.")
            self._name = options.get(b"filename", b"").decode(errors="replace")

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._inside:
            self._write(data[start:end])

    def _on_end(self) -> None:
        self._ended = True
