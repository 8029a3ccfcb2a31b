"""The HTTP side: one module for each door, and what they share."""
