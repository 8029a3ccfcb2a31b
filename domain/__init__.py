"""Business rules on frozen values. Nothing here does I/O, and the current time is an argument."""
