"""What a job runs, with its stored values masked."""

from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_camel

from oncegate.domain.jobs import differences, targets
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.steps import Source, Step, Workflow
from oncegate.domain.secret import MASK


def masked_target(job: Definition) -> dict[str, Any]:
    """`user`, `shell`, `stdin`, `body` and a Python job's `env` are shown only if they are set."""
    match job.target:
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
        case targets.Python(function, cwd, env):
            return {"python": function, "cwd": cwd} | ({"env": _masked(env)} if env else {})
        case targets.Function(function, env):
            return {"python": function} | ({"env": _masked(env)} if env else {})
        case targets.OnDevice():
            return {"device": True}
        case Workflow(steps):
            return {"steps": {name: _step(steps[name], job.inline.get(name)) for name in steps}}


def masked_setting(setting: targets.JobSetting) -> str | dict[str, Any]:
    """The place that a value is read from is shown. A stored value never is."""
    match setting:
        case targets.FromEnv(name):
            return {"fromEnv": name}
        case targets.SecretEnv(name):
            return {"secretEnv": name}
        case targets.SecretFile(path):
            return {"secretFile": path}
        case targets.SecretCommand(command):
            return {"secretCommand": command}
    return MASK


def _step(step: Step, inline: Definition | None) -> dict[str, object]:
    params = {name: _as_written(each) for name, each in step.params.items()}
    shown: dict[str, object] = {
        "job": step.job,
        "after": list(step.after),
        "when": step.when.value,
        "params": params,
    }
    if inline:
        rules = differences.rules_of_step(inline)
        shown |= masked_target(inline) | {to_camel(key): rules[key] for key in rules}
    fan_out = {
        "forEach": _as_written(step.for_each),
        "maxParallel": step.max_parallel,
        "failFast": step.fail_fast,
    }
    return {**shown, **{key: value for key, value in fan_out.items() if value is not None}}


def _as_written(value: object) -> object:
    return {"from": value.path} if isinstance(value, Source) else value


def _masked(settings: Mapping[str, targets.JobSetting]) -> dict[str, object]:
    return {name: masked_setting(setting) for name, setting in settings.items()}
