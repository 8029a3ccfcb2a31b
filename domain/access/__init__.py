"""Who is asking and what they may do: principals, grants, tokens, trusts and devices.

Of the other subjects, it may import `workers`, `queue`, `workflows`, `runs` and `jobs`.
"""
