"""Reads the request out of a job script. A script is parsed, never run."""
