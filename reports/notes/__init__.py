"""Advice rules: their language, and the notes that they put on jobs. Notes are never stored."""
