"""The jobs that an application defines in code, with `@gate.job` and `gate.workflow`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from oncegate.domain.errors import Conflict
from oncegate.domain.jobs.jobs import Definition


@dataclass(frozen=True, slots=True)
class DecoratedJobs:
    functions: dict[str, Callable[..., object]] = field(default_factory=dict)
    workflows: set[str] = field(default_factory=set)
    definitions: list[Definition] = field(default_factory=list)

    def add(self, definition: Definition, function: Callable[..., object] | None = None) -> None:
        """A workflow has no function."""
        if definition.name in self.functions or definition.name in self.workflows:
            raise Conflict(f"The job {definition.name!r} is already defined.")
        if function is None:
            self.workflows.add(definition.name)
        else:
            self.functions[definition.name] = function
        self.definitions.append(definition)
