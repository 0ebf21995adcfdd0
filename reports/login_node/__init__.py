"""The text that `hpcjob` prints on a login node."""
