"""What EXPLAIN says of a statement and its conditions, and how many locks it may take."""
