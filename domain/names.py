"""How the names of people and teams are written and compared."""

import unicodedata

TEAM = "team:"
"""The prefix of a team in a list that may also name users."""


def name_key(name: str) -> str:
    """Normalize a name for comparison, by trimming, case folding and Unicode NFKC."""
    return unicodedata.normalize("NFKC", name.strip()).casefold()
