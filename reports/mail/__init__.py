"""Mail: what is due, to whom, and getting it there once."""
