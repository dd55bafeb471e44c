"""`advise`: which statements visit every leaf, and what would serve them."""
