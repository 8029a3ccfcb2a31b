"""The process that runs a gate's commands on its own machine, and outlives the gate.

It is an executor that speaks the worker protocol over a Unix socket: to the gate that started it,
and then to any other that has the same spool folder. It imports neither SQLAlchemy nor Starlette,
and nothing at all after its start, because an upgrade replaces the files under it.
"""
