"""The ways in: library, command line, HTTP and worker. They translate and hold no rules."""
