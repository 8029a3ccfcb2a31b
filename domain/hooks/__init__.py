"""Incoming webhooks: their providers, their deliveries and what those start.

Of the other subjects, it may import `people`, `access`, `workers`, `queue`, `workflows`, `runs` and
`jobs`.
"""
