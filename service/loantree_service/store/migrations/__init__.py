"""Alembic migrations. `Database` applies them when it opens, holding the write lock."""
