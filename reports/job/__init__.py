"""Which runs are there, and did each use what it asked for?"""
