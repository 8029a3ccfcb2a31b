"""The order in which the modules' routes are listed must not matter."""

from itertools import combinations

from oncegate.entrypoints.http.admin.routes import routes as admin
from oncegate.entrypoints.http.console import site
from oncegate.entrypoints.http.console.routes import routes as console


def overlap(one, other):
    ones, others = one.path.split("/"), other.path.split("/")
    alike = (a == b or "{" in a + b for a, b in zip(ones, others, strict=False))
    open_ended = ":path}" in min(ones, others, key=len)[-1]
    return one.method == other.method and (len(ones) == len(others) or open_ended) and all(alike)


def test_only_routes_of_one_module_can_match_the_same_request():
    routes = admin + console
    rivals = [pair for pair in combinations(routes, 2) if overlap(*pair)]
    assert any(overlap(site.fallbacks[-1], each) for each in routes)
    assert [
        (one.path, other.path)
        for one, other in rivals
        if one.handler.__module__ != other.handler.__module__
    ] == []
