"""The admin door, which a person's session opens, and its API."""
