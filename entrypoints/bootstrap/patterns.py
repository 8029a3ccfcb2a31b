"""What matches parameters against their patterns."""

from oncegate.adapters.patterns import ChildPatterns
from oncegate.ports.patterns import Patterns


def patterns() -> Patterns:
    return ChildPatterns()
