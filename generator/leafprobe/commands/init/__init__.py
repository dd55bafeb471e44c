"""`init`: proposing a config from the catalog."""
