"""Job files: TOML in, definitions out."""

from oncegate.entrypoints.jobfile.files import read

__all__ = ["read"]
