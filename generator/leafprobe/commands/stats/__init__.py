"""`stats`: what PostgreSQL's own counters say about each entry."""
