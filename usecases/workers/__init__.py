"""Handing executions to workers and devices, and taking their reports.

Of the other subjects, it may import `jobs`, `runs`, `workflows`, `queue`, `alerts` and `access`.
"""
