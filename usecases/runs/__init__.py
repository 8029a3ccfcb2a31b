"""Starting, approving, cancelling and reading executions, with their output and files.

Of the other subjects, it may import `workflows`, `queue`, `alerts` and `access`.
"""
