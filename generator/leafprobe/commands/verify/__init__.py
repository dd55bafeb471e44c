"""`verify`: the readers beside the parent query."""
