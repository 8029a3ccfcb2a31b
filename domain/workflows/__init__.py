"""The course of a workflow: its steps, nesting and resumes.

Of the other subjects, it may import `runs` and `jobs`.
"""
