"""The people who sign in: users, sessions, second factors and single sign-on.

Of the other subjects, it may import `access`, `workers`, `queue`, `workflows`, `runs` and `jobs`.
"""
