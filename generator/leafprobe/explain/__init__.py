"""What EXPLAIN says of a statement and its conditions."""
