"""A worker that has no database, and reaches its gate only through the worker protocol.

Nothing here imports SQLAlchemy, Starlette or `Runtime`.
"""
