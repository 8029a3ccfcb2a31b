"""The gate's guards and idempotency on a host application's own routes."""
