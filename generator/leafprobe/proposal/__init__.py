"""Config entries from tables and their rows, for `init` and `advise`."""
