"""Declaring routes, reading requests and writing answers, for every door."""
