"""What is read from the leaves' rows: sizes, id ranges, sample ids and spot checks."""
