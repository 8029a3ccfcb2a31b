"""Managing hooks, and turning their deliveries into executions.

Of the other subjects, it may import `people`, `workers`, `jobs`, `runs`, `workflows`, `queue`,
`alerts` and `access`.
"""
