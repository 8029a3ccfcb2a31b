"""The keyring: HMAC under a pepper, and AES-GCM under a key derived from it."""

import hmac
import os
from collections.abc import Callable, Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from oncegate.domain.errors import Damaged, PepperMissing
from oncegate.domain.secret import Secret

_NONCE = 12


class PepperKeyring:
    """*load* returns the peppers, oldest first. It is called again to pick up a rotation."""

    def __init__(self, load: Callable[[], Sequence[Secret]]) -> None:
        self._load = load
        self._ids: dict[Secret, str] = {}
        self._keys: dict[str, tuple[hmac.HMAC, AESGCM]] = {}

    def newest(self) -> str:
        return self.ids()[-1]

    def ids(self) -> Sequence[str]:
        peppers = self._load()
        for pepper in peppers:
            if pepper not in self._ids:
                pepper_id = _derive(pepper, b"id")[:4].hex()
                keyed = hmac.new(pepper.raw, digestmod="sha256")
                self._keys[pepper_id] = keyed, AESGCM(_derive(pepper, b"seal"))
                self._ids[pepper] = pepper_id
        return [self._ids[pepper] for pepper in peppers]

    def holds(self, pepper_id: str) -> bool:
        if pepper_id not in self._keys:
            self.newest()
        return pepper_id in self._keys

    def digest(self, pepper_id: str, secret: Secret) -> bytes:
        mac = self._key(pepper_id)[0].copy()
        mac.update(secret.raw)
        return mac.digest()

    def seal(self, plain: bytes, context: str) -> tuple[str, bytes]:
        pepper_id, nonce = self.newest(), os.urandom(_NONCE)
        return pepper_id, nonce + self._key(pepper_id)[1].encrypt(nonce, plain, context.encode())

    def unseal(self, pepper_id: str, sealed: bytes, context: str) -> bytes:
        cipher = self._key(pepper_id)[1]
        try:
            return cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], context.encode())
        except InvalidTag:
            raise Damaged(f"The stored {context} is damaged.") from None

    def _key(self, pepper_id: str) -> tuple[hmac.HMAC, AESGCM]:
        if not self.holds(pepper_id):
            raise PepperMissing(f"This process lacks the pepper with id {pepper_id}.")
        return self._keys[pepper_id]


def _derive(pepper: Secret, purpose: bytes) -> bytes:
    return HKDF(SHA256(), 32, salt=None, info=b"oncegate " + purpose).derive(pepper.raw)
