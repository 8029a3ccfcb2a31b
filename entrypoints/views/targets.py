"""What a job runs, with its stored values masked."""

from collections.abc import Mapping
from typing import Any

from oncegate.domain import targets
from oncegate.domain.secret import MASK


def masked_target(target: targets.Target) -> dict[str, Any]:
    match target:
        case targets.Command(command, cwd, env):
            return {"command": command, "cwd": cwd, "env": _masked(env)}
        case targets.Http(url, method, headers):
            shown = f"{targets.origin(url)}/{MASK}"
            return {"http": {"url": shown, "method": method, "headers": _masked(headers)}}
        case targets.Python(function, cwd):
            return {"python": function, "cwd": cwd}
        case targets.Function(function):
            return {"python": function}
        case targets.OnDevice():
            return {"device": True}


def _masked(values: Mapping[str, targets.Setting]) -> dict[str, object]:
    return {
        name: {"fromEnv": value.from_env} if isinstance(value, targets.FromEnv) else MASK
        for name, value in values.items()
    }
