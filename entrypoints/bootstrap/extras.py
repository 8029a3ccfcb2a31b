"""Features that need a package which is not always installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from oncegate.domain.errors import Misconfigured


@contextmanager
def extra(name: str, feature: str) -> Iterator[None]:
    """Turn a failed import in the block into advice on which extra to install."""
    try:
        yield
    except ImportError:
        raise Misconfigured(f"{feature} needs the extra 'oncegate[{name}]'; install it.") from None
