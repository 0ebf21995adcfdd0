"""Which nodes kill jobs, from accounting alone."""
