"""Authenticating and authorizing callers, and managing tokens and trusts.

It imports no other subject.
"""
