"""Rules on frozen values. Standard library only; time and randomness are arguments."""
