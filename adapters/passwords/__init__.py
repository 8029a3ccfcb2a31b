"""bcrypt, through passlib.

`common.txt` holds the entries of 12 bytes or more from Royce Williams's list of the 20,000 most
common passwords, as Django distributes it (django/contrib/auth/common-passwords.txt.gz).
"""

from functools import cached_property
from importlib.resources import files

from passlib.context import CryptContext

from oncegate.domain.secret import Secret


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
        return password.value.strip().lower() in self._common

    @cached_property
    def _common(self) -> frozenset[str]:
        return frozenset(files(__name__).joinpath("common.txt").read_text("utf-8").splitlines())
