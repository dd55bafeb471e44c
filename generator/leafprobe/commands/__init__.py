"""The commands that stand on readers, seals and indexes: one module or folder for each."""
