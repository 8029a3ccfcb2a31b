"""Crontabs in, job files out."""

from oncegate.adapters.crontab.conversion import convert

__all__ = ["convert"]
