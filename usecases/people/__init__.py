"""Managing users, and signing them in by password, second factor or single sign-on.

Of the other subjects, it may import `workers`, `jobs`, `runs`, `workflows`, `queue`, `alerts` and
`access`.
"""
