"""Slurm's commands, and readers for what they print."""
