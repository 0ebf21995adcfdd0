"""Arithmetic on one run: its efficiency, its price and the workload that it belongs to."""
