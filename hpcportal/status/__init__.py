"""Is the portal well, and if not, what mends it?"""
