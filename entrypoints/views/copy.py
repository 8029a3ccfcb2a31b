"""What `db copy` reports."""

from oncegate.entrypoints.views.base import View


class Copy(View):
    rows: dict[str, int]
    """How many were copied, for each table."""
