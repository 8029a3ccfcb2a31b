"""Every route of the console, apart from the fallbacks in `site.py`."""

from oncegate.entrypoints.http.console import (
    account,
    assets,
    buttons,
    command_line,
    executions,
    guide,
    jobs,
    lists,
    pauses,
    tokens,
)

routes = [
    *assets.routes,
    *buttons.routes,
    *command_line.routes,
    *executions.routes,
    *guide.routes,
    *jobs.routes,
    *lists.routes,
    *pauses.routes,
    *account.routes,
    *tokens.routes,
]
