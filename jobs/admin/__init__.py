"""The admin pages. Importing a module registers its pages.

What the scheduler said is read-only, and so is anything that picks a program, path or address.
"""

from jobs.admin import accounts, capacity, clusters, polls, programs, queues

__all__ = ["accounts", "capacity", "clusters", "polls", "programs", "queues"]
