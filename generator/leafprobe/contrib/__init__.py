"""The Django, SQLAlchemy and Alembic integrations, and what they share."""
