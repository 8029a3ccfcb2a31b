"""Every route of the console, apart from the fallbacks in `site.py`."""

from oncegate.entrypoints.http.console import (
    assets,
    buttons,
    evidence,
    executions,
    guide,
    jobs,
    lists,
    output,
    password,
    second_factor,
    sessions,
    tokens,
)

routes = [
    *assets.routes,
    *buttons.routes,
    *evidence.routes,
    *executions.routes,
    *guide.routes,
    *jobs.routes,
    *lists.routes,
    *output.routes,
    *password.routes,
    *second_factor.routes,
    *sessions.routes,
    *tokens.routes,
]
