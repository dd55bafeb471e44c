"""SQL as text: names, quoting, and the files under sql/."""
