"""bcrypt, through passlib.

`common.txt` holds the entries of 12 bytes or more, and the words of six letters or more, from Royce
Williams's list of the 20,000 most common passwords, as Django distributes it
(django/contrib/auth/common-passwords.txt.gz).
"""

from functools import cached_property
from importlib.resources import files
from string import ascii_lowercase, digits

from passlib.context import CryptContext

from oncegate.domain.secret import Secret

_RUNS = [run * 9 for row in (digits, ascii_lowercase) for run in (row, row[::-1])]


class BcryptPasswords:
    def __init__(self, cost: int = 12) -> None:
        self._context = CryptContext(["bcrypt"], bcrypt__rounds=cost)
        # A well-formed hash that matches no password. Verifying an unknown user against it takes
        # as long as for a real one, even the first time, because it needs no hashing to make.
        self._decoy = f"$2b${cost:02}${'.' * 53}"

    def hash(self, password: Secret) -> str:
        return str(self._context.hash(password.raw))

    def verify(self, password: Secret, stored: str | None) -> bool:
        return (
            bool(self._context.verify(password.raw, stored or self._decoy)) and stored is not None
        )

    def is_common(self, password: Secret) -> bool:
        """Whether it is listed, even if doubled or padded with digits, or is a run like 123456."""
        whole = password.value.strip().lower()
        if len(set(whole)) == 1 or any(whole in run for run in _RUNS):
            return True
        stem = whole.rstrip("0123456789!")
        half = stem[: len(stem) // 2]
        return not self._common.isdisjoint({whole, stem, half if half * 2 == stem else stem})

    @cached_property
    def _common(self) -> frozenset[str]:
        return frozenset(files(__name__).joinpath("common.txt").read_text("utf-8").splitlines())
