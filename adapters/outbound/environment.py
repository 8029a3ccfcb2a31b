"""What a job may take from the worker's environment, which also holds the gate's own secrets."""

import os

from oncegate.adapters.outbound.outcomes import Failure
from oncegate.domain.targets import FromEnv, Setting

_INHERITED = frozenset({"PATH", "HOME", "LANG", "LANGUAGE", "TZ", "TMPDIR", "TMP", "TEMP"})


def inherited() -> dict[str, str]:
    return {
        name: os.environ[name] for name in os.environ if name in _INHERITED or name[:3] == "LC_"
    }


def reveal(setting: Setting) -> str:
    if not isinstance(setting, FromEnv):
        return setting.value
    if (value := os.environ.get(setting.from_env)) is None:
        raise Failure(f"The worker's environment has no variable {setting.from_env}.")
    return value
