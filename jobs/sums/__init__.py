"""What can be summed over runs, and by what. Storing and reading both work from these."""
