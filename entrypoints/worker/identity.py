"""What this process can run."""

from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime
from oncegate.entrypoints.store_source import StoreSource


def claimant_of(runtime: Runtime, name: str) -> Claimant:
    return replace(StoreSource(runtime).claimant(), name=name)
