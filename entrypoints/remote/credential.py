"""The file that `oncegate devices issue --kind worker --json` prints."""

import json
import re
from pathlib import Path

from oncegate.domain.errors import Misconfigured
from oncegate.domain.runs.executions import UUID
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen

MAX_SIZE = 1024 * 1024
_SECRET = re.compile("[0-9a-f]{64}")
_MAKE_ONE = "make one with 'oncegate devices issue NAME --kind worker --json'"


class Credential(Frozen):
    device_id: str
    secret: Secret

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.secret.value}", "X-Device-ID": self.device_id}


def read(path: Path) -> Credential:
    """No error quotes the file, because any part of it may be the secret."""

    def wrong(cause: str) -> Misconfigured:
        return Misconfigured(f"The credential file {path} {cause}; {_MAKE_ONE}.")

    try:
        with path.open("rb") as file:
            content = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise Misconfigured(f"Cannot read the credential file {path}: {error.strerror}.") from None
    if len(content) > MAX_SIZE:
        raise wrong("is larger than 1 MiB")
    if not content.strip():
        raise wrong("is empty")
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        raise wrong("is not JSON") from None
    if not isinstance(fields, dict):
        raise wrong("is not a JSON object")
    device_id, secret, kind = (
        str(fields.get(key, "")).strip().lower() for key in ("id", "secret", "kind")
    )
    if kind not in ("", "worker"):
        raise wrong("belongs to a device that is not a worker")
    if not UUID.fullmatch(device_id):
        raise wrong("has no valid 'id'")
    if not _SECRET.fullmatch(secret):
        raise wrong("has no valid 'secret'")
    return Credential(device_id, Secret(secret))
