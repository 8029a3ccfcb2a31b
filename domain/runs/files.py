"""The files that a job leaves in `$ONCEGATE_FILES`, and those that a step finds as its inputs.

The worker checks these rules to give a reason early. The gate checks them again, because a remote
worker may send anything.
"""

from oncegate.domain.errors import Invalid, TooLarge
from oncegate.domain.messages import message
from oncegate.domain.runs.evidence import MAX_FILES
from oncegate.domain.sizes import format_size
from oncegate.domain.values import Frozen

DEFAULT_MAX_SIZE = 2**30
MAX_NAME = 200
"""In bytes of UTF-8. File systems allow 255."""
MAX_INPUTS = 100_000
CHUNK = 2**20

TOO_MANY = message("files_too_many", "An attempt may leave at most %(most)s files.", most=MAX_FILES)


class Offer(Frozen):
    """A file that a worker is about to send."""

    execution_id: str
    attempt: int
    name: str
    size: int


class InputFile(Frozen):
    """A file that an earlier step left, as a later step finds it under `$ONCEGATE_INPUTS`."""

    step: str
    index: int | None
    """The item that left it, if the step ran once for each item."""
    name: str
    size: int
    sha256: str

    @property
    def folders(self) -> tuple[str, ...]:
        return (self.step,) if self.index is None else (self.step, str(self.index))

    @property
    def path(self) -> str:
        return "/".join((*self.folders, self.name))


class Inputs(Frozen):
    steps: tuple[str, ...]
    """Each gets a folder, even if it left no file."""
    files: tuple[InputFile, ...]


def shortened(name: str) -> str:
    """The end of a name that may be too long for a file system."""
    return name.encode()[-MAX_NAME:].decode(errors="ignore")


def plain_name(name: str) -> str:
    """Return *name* if a file can be saved under it, inside any folder and nowhere else."""
    if (
        not name.isprintable()
        or not name.strip(". ")
        or len(name.encode()) > MAX_NAME
        or {"/", "\\"} & set(name)
    ):
        raise Invalid(
            message(
                "file_name_odd",
                "A file's name is up to %(most)s bytes of printable UTF-8, "
                "with no slash or backslash, and not only dots and spaces.",
                most=MAX_NAME,
            )
        )
    return name


def require_size(size: int, most: int) -> None:
    if not 0 <= size <= most:
        raise TooLarge(
            message(
                "file_too_large",
                "It is larger than 'max_file_size', which is %(most)s.",
                most=format_size(most),
            )
        )
