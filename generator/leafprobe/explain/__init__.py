"""What EXPLAIN says of a statement, and how many locks it may take."""
