"""What a job runs, with its stored values masked."""

from collections.abc import Mapping
from typing import Any

from oncegate.domain import targets
from oncegate.domain.secret import MASK
from oncegate.domain.steps import Step, Workflow


def masked_target(target: targets.Target) -> dict[str, Any]:
    """`user`, `shell`, `stdin` and `body` are shown only where the job sets them."""
    match target:
        case targets.Command(command, cwd, env, user, shell, stdin):
            shown: dict[str, Any] = {"command": command, "cwd": cwd, "env": _masked(env)}
            if user is not None:
                shown["user"] = user
            if shell != targets.DEFAULT_SHELL:
                shown["shell"] = shell
            if stdin is not None:
                shown["stdin"] = MASK if stdin else ""
            return shown
        case targets.Http(url, method, headers, body):
            address = f"{targets.origin(url)}/{MASK}"
            shown = {"url": address, "method": method, "headers": _masked(headers)}
            if body is not None:
                shown["body"] = masked_setting(body)
            return {"http": shown}
        case targets.Python(function, cwd):
            return {"python": function, "cwd": cwd}
        case targets.Function(function):
            return {"python": function}
        case targets.OnDevice():
            return {"device": True}
        case Workflow(steps):
            return {"steps": {name: _step(step) for name, step in steps.items()}}


def masked_setting(setting: targets.Setting) -> str | dict[str, str]:
    """The place that a value is read from is shown. A stored value never is."""
    match setting:
        case targets.FromEnv(name):
            return {"fromEnv": name}
        case targets.SecretEnv(name):
            return {"secretEnv": name}
        case targets.SecretFile(path):
            return {"secretFile": path}
    return MASK


def _step(step: Step) -> dict[str, object]:
    params = {**step.params, **{name: {"from": each.path} for name, each in step.sources.items()}}
    return {"job": step.job, "after": list(step.after), "when": step.when.value, "params": params}


def _masked(settings: Mapping[str, targets.Setting]) -> dict[str, object]:
    return {name: masked_setting(setting) for name, setting in settings.items()}
