"""Applying job definitions, and starting jobs on their schedules.

Of the other subjects, it may import `runs`, `workflows`, `queue`, `alerts` and `access`.
"""
