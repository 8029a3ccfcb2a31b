"""The repositories of `ports.repositories`: SQL and row shapes, no rules."""
