"""Alerts and outgoing webhooks, and the outbox that delivers them to receivers.

Of the other subjects, it may import `hooks`, `people`, `access`, `workers`, `queue`, `workflows`,
`runs` and `jobs`.
"""
