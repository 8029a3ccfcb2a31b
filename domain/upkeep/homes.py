"""Constants that the settings, the home folder and backups share."""

SETTINGS_FILE = "oncegate.toml"
PEPPERS_FILE = "peppers"
MIN_PEPPER = 32
"""The fewest characters that a pepper may have."""
