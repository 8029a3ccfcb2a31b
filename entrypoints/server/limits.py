"""Refuses or warns of several processes without Redis, where each counts rate limits alone."""

import multiprocessing
import os

from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.runtime import Runtime


def require_shared_limits(runtime: Runtime, processes: int) -> None:
    if processes > 1 and runtime.settings.redis_url is None:
        raise Misconfigured(
            "--workers above 1 needs the setting 'redis_url', "
            "or each process would count the rate limits by itself."
        )


def warn_of_unshared_limits(runtime: Runtime) -> None:
    if runtime.settings.redis_url is None and _may_have_siblings(runtime):
        advice = "Rate limits and login throttles count for each process; set 'redis_url'."
        runtime.log.warning("limits_not_shared", advice=advice)


def _may_have_siblings(runtime: Runtime) -> bool:
    """Guess whether other processes serve this gate. ASGI servers do not give their number."""
    return (
        runtime.database.file is None
        or os.environ.get("SERVER_SOFTWARE", "").startswith("gunicorn")
        or multiprocessing.parent_process() is not None  # as under `uvicorn --workers`
    )
