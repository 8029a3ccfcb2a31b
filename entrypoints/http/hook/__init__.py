"""The hook door, for senders that prove themselves in their own way."""
