"""Planning a workflow, and starting each step when it is due.

Of the other subjects, it may import `queue`, `alerts` and `access`.
"""
