"""A generated sample site. Its text is read as a real cluster's would be."""
