"""The tables as they are today. The migrations must arrive at exactly this.

Columns are primitive, so that compiled SQL runs on a bare cursor: a time is epoch milliseconds,
and a nested value is JSON text.
"""

from oncegate.adapters.sql.schema import access, alerts, hooks, jobs, people, runs, workers
from oncegate.adapters.sql.schema.columns import metadata

# Importing a module adds its tables to `metadata`, which checks, copies and key rotation read.
__all__ = ["access", "alerts", "hooks", "jobs", "metadata", "people", "runs", "workers"]
