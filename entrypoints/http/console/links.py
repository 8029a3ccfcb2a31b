"""Every address that a page or a redirect names. All of them stay below the mount point."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlencode

from oncegate.domain.jobs import inline
from oncegate.domain.people.sessions import safe_next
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

    def job(self, name: str) -> str:
        """An inline step is shown on its workflow's page."""
        return self.page("jobs", inline.owner(name))

    def asset(self, name: str) -> str:
        return self.page("static", name, v=assets.version(name))

    @property
    def way_back(self) -> str:
        """The query of the list that led here. It is never a path, so it cannot lead elsewhere."""
        return self.context.request.query_params.get("back", "")

    @property
    def destination(self) -> str:
        """The page that the person was on their way to when they were interrupted."""
        return self.context.root + safe_next(self.context.request.query_params.get("next", ""))

    @property
    def can_be_asked_again(self) -> bool:
        """False for the answer to a form, and for an identity provider's callback."""
        return self.context.request.method != "POST" and not self.path.endswith("/sso/callback")

    def back(self, *segments: str, **changes: object) -> str:
        """The list that led here, with its filters and on its page."""
        return self.page(*segments) + _query({**dict(parse_qsl(self.way_back)), **changes})

    def onward(self, *segments: str, **query: object) -> str:
        """`page`, which keeps the way back."""
        return self.page(*segments, **query, back=self.way_back)

    @property
    def path(self) -> str:
        return self.context.root + quote(below_mount(self.context.request.scope))

    @property
    def unfiltered(self) -> str:
        return self.path + _query({"back": self.way_back})

    def here(self, **changes: object) -> str:
        """This page again, with its filters, but for *changes*."""
        kept = {**self.context.request.query_params, "lang": None, "done": None, "rotated": None}
        return self.path + _query(kept | changes)


def _query(values: dict[str, object]) -> str:
    given = {name: value for name, value in values.items() if value not in (None, "")}
    return f"?{urlencode(given)}" if given else ""
