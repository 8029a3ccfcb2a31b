"""How the names of people and teams are written and compared."""

import unicodedata

TEAM = "team:"
"""The prefix of a team in a list that may also name users."""


def name_key(name: str) -> str:
    """Normalize a name for comparison: ignore case, outer spaces and Unicode
    compatibility forms.
    """
    return unicodedata.normalize("NFKC", name.strip()).casefold()
