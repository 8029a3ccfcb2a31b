"""Python jobs with `isolate = true`, which run in a child process that can be killed."""
