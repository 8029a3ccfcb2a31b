"""Job files: TOML in, definitions out."""

from oncegate.adapters.jobfile.files import located, read
from oncegate.adapters.jobfile.folders import read_all

__all__ = ["located", "read", "read_all"]
