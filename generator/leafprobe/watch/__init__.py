"""The watcher, and the work that it does on the side."""
