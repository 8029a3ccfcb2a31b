"""Signing in and out, and checking a token for a proxy."""
