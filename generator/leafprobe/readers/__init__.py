"""Publishing readers: read, plan, render, lint, install and try."""
