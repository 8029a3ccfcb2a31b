"""Every route of the console, apart from the fallbacks in `site.py`."""

from oncegate.entrypoints.http.console import (
    account,
    assets,
    buttons,
    evidence,
    executions,
    guide,
    jobs,
    lists,
    output,
    second_factor,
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
    *account.routes,
    *second_factor.routes,
    *tokens.routes,
]
