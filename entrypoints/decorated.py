"""The jobs that an application defines in code, with `@gate.job`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from oncegate.domain.errors import Conflict
from oncegate.domain.jobs import Definition


@dataclass(frozen=True, slots=True)
class DecoratedJobs:
    functions: dict[str, Callable[..., object]] = field(default_factory=dict)
    definitions: list[Definition] = field(default_factory=list)

    def add(self, definition: Definition, function: Callable[..., object]) -> None:
        if definition.name in self.functions:
            raise Conflict(f"The job {definition.name!r} is already defined.")
        self.functions[definition.name] = function
        self.definitions.append(definition)
