"""What to ask for next time: for one job, and for a workload of many runs."""
