"""Sealing closed leaves, and removing the seals."""
