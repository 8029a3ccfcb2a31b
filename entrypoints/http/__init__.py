"""The HTTP side: a folder for each door, and `core` for what the doors share."""
