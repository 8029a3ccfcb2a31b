"""Checking, backing up and restoring a home."""
