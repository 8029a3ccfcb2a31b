"""The jobs that an application defines in code, with `@gate.job` and `gate.workflow`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from oncegate.domain.errors import Conflict
from oncegate.domain.jobs.jobs import Definition


@dataclass(frozen=True, slots=True)
class DecoratedJobs:
    functions: dict[str, Callable[..., object]] = field(default_factory=dict)
    workflows: set[str] = field(default_factory=set)
    definitions: list[Definition] = field(default_factory=list)

    def add(self, definition: Definition, functions: Mapping[str, Callable[..., object]]) -> None:
        """*functions* has the job's own function, or those of a workflow's inline steps."""
        if definition.name in self.functions or definition.name in self.workflows:
            raise Conflict(f"The job {definition.name!r} is already defined.")
        if definition.name not in functions:
            self.workflows.add(definition.name)
        self.functions.update(functions)
        self.definitions.append(definition)
