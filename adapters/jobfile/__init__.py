"""Job files: TOML in, definitions out."""

from oncegate.adapters.jobfile.files import match_defaults, read

__all__ = ["match_defaults", "read"]
