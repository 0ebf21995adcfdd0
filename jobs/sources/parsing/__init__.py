"""Text, tables, clocks and values: what the readers of every scheduler share."""
