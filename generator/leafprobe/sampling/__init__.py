"""Spot checks on a few rows: whether their ids repeat, and whether the routes lead to them."""
