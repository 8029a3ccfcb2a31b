"""Why an execution waits, and whose turn it is.

Of the other subjects, it may import `workflows`, `runs` and `jobs`.
"""
