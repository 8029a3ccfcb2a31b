"""What an execution is: its cause, its states, its idempotency key, its output and its files.

Of the other subjects, it may import `jobs`.
"""
