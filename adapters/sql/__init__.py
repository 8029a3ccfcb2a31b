"""The store, in SQLAlchemy Core. SQLite and PostgreSQL share the schema and the repositories."""
