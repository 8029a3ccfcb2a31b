"""Job files: TOML in, definitions out."""

from oncegate.adapters.jobfile.files import read

__all__ = ["read"]
