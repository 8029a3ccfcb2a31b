"""The log, as JSON lines, and the metrics, for Prometheus."""
