"""A sample site, generated from a seed as the text that schedulers print, and loaded through the real readers."""
