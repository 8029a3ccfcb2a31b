"""The service door, which a token opens."""
