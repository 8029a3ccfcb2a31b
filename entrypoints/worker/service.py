"""The base of the background services."""

from oncegate.entrypoints.housekeeping.service import Service as Service
