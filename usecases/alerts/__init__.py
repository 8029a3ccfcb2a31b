"""Putting alerts and webhooks in the outbox, and sending them.

Of the other subjects, it may import `access`.
"""
