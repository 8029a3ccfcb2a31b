"""The waits that an execution passes through, and what follows from its end.

Of the other subjects, it may import `alerts` and `access`.
"""
