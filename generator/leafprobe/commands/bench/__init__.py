"""`bench`: timing the readers of a user's own table beside the parent query."""
