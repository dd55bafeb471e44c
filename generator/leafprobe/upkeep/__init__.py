"""What seals and indexes share, as both are kept up leaf by leaf beside the readers."""
