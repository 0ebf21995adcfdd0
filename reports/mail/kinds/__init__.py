"""A module for each kind of mail. Its `due` function yields the drafts that are due."""
