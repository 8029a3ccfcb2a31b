"""The web console: pages under /tasks, on the same use cases as the admin API."""
