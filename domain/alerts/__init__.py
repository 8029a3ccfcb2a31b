"""What receivers are told, and the outbox that carries it to them.

Of the other subjects, it may import `hooks`, `people`, `access`, `workers`, `queue`, `workflows`,
`runs` and `jobs`.
"""
