"""The workers that run executions.

Of the other subjects, it may import `queue`, `workflows`, `runs` and `jobs`.
"""
