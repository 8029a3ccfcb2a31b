"""The bounded thread pool, for slow work that a request waits for."""

from oncegate.adapters.threads import Pool as Pool
