"""Every address that a page or a redirect names. All of them stay below the mount point."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode

from oncegate.entrypoints.http.console import assets
from oncegate.entrypoints.http.core.context import RequestContext, below_mount


@dataclass(frozen=True)
class Links:
    context: RequestContext

    def to(self, *segments: str, **query: object) -> str:
        """A path from the root of the gate. A query value that is None or empty is left out."""
        path = "".join(f"/{quote(segment, safe='')}" for segment in segments)
        return self.context.root + path + _query(query)

    def page(self, *segments: str, **query: object) -> str:
        return self.to("tasks", *segments, **query)

    def asset(self, name: str) -> str:
        return self.page("static", name, v=assets.version(name))

    def here(self, **changes: object) -> str:
        """This page again, with its filters, but for *changes*."""
        request = self.context.request
        if request.method == "POST":  # a form's target need not be a page
            return self.page(**changes)
        kept = {**request.query_params, "lang": None, "done": None, "rotated": None}
        return self.context.root + quote(below_mount(request.scope)) + _query(kept | changes)


def _query(values: dict[str, object]) -> str:
    given = {name: value for name, value in values.items() if value not in (None, "")}
    return f"?{urlencode(given)}" if given else ""
