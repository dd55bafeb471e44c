"""Keeping each leaf's indexes in place."""
