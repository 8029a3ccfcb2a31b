"""Keeping a gate healthy: backups, keys, retention, monitoring and the overview.

It may import every other subject.
"""
