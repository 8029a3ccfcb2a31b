"""The table `[pools]`."""

from oncegate.adapters.jobfile.mistakes import Mistakes
from oncegate.adapters.jobfile.values import integer, table
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import pools


def pool_sizes(value: object) -> dict[str, int]:
    written, mistakes, sizes = table(value), Mistakes(), {}
    if len(written) > pools.MAX_IN_A_FILE:
        raise Invalid(f"A file defines at most {pools.MAX_IN_A_FILE} pools.")
    for name, size in written.items():
        with mistakes.under(name):
            sizes[pools.name(name, "A pool's name")] = pools.size(integer(size))
    mistakes.raise_any()
    return sizes
