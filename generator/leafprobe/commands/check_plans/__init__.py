"""Judging generic plans."""
