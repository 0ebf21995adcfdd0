"""Rewrites a job script so that it asks for what its workload is advised."""
