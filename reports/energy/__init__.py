"""The energy and carbon of a run, or of many."""
