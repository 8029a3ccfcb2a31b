"""What a job is: its definition, parameters, target, schedule and limits.

It imports no other subject.
"""
