"""What callers see. The HTTP API, `--json`, the library and the client all use these objects.

A view names each field that it shows, so a new field of the domain is hidden until it is added.
"""

from oncegate.entrypoints.views.access import (
    AuditEvent,
    Device,
    IssuedDevice,
    IssuedToken,
    Token,
    User,
)
from oncegate.entrypoints.views.base import Page, View
from oncegate.entrypoints.views.changes import JobChange
from oncegate.entrypoints.views.executions import (
    Evidence,
    Execution,
    ExecutionDetail,
    ExecutionRecord,
)
from oncegate.entrypoints.views.jobs import Job, JobDetail

__all__ = [
    "AuditEvent",
    "Device",
    "Evidence",
    "Execution",
    "ExecutionDetail",
    "ExecutionRecord",
    "IssuedDevice",
    "IssuedToken",
    "Job",
    "JobChange",
    "JobDetail",
    "Page",
    "Token",
    "User",
    "View",
]
