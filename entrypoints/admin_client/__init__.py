"""The remote side of the admin door: how a command signs in, and runs operations as a person."""
