"""Which times the portal has jobs for, and how up to date they are."""
