"""Keeping a gate healthy: its home, restores, retention and the overview.

It may import every other subject.
"""
