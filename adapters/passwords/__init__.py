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
        # Well-formed, of the same cost, and the hash of nothing. It takes no hashing to make, so
        # the first unknown user costs what every other does.
        self._decoy = f"$2b${cost:02}${'.' * 53}"

    def hash(self, password: Secret) -> str:
        return str(self._context.hash(password.raw))

    def verify(self, password: Secret, stored: str | None) -> bool:
        return (
            bool(self._context.verify(password.raw, stored or self._decoy)) and stored is not None
        )

    def is_common(self, password: Secret) -> bool:
        """Also a listed one made long by doubling or by digits, and a run such as 123… or aaa…."""
        whole = password.value.strip().lower()
        if len(set(whole)) == 1 or any(whole in run for run in _RUNS):
            return True
        stem = whole.rstrip("0123456789!")
        half = stem[: len(stem) // 2]
        return not self._common.isdisjoint({whole, stem, half if half * 2 == stem else stem})

    @cached_property
    def _common(self) -> frozenset[str]:
        return frozenset(files(__name__).joinpath("common.txt").read_text("utf-8").splitlines())
