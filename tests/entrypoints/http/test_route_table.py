"""A folder's modules are read in the order of their names, so that order must not matter."""

from itertools import combinations

from oncegate.entrypoints.http import admin, console
from oncegate.entrypoints.http.console import site
from oncegate.entrypoints.http.core.routes import routes_in


def overlap(one, other):
    ones, others = one.path.split("/"), other.path.split("/")
    alike = (a == b or "{" in a + b for a, b in zip(ones, others, strict=False))
    open_ended = ":path}" in min(ones, others, key=len)[-1]
    return one.method == other.method and (len(ones) == len(others) or open_ended) and all(alike)


def test_only_routes_of_one_module_can_match_the_same_request():
    routes = routes_in(admin) + routes_in(console)
    rivals = [pair for pair in combinations(routes, 2) if overlap(*pair)]
    assert any(overlap(site.fallbacks[-1], each) for each in routes)
    assert [
        (one.path, other.path)
        for one, other in rivals
        if one.handler.__module__ != other.handler.__module__
    ] == []
