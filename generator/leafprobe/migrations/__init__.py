"""Letting DDL through, and having the readers right when it commits."""
