"""The admin pages. Importing a module registers its pages."""

from reports.admin import budgets, job, notes

__all__ = ["budgets", "job", "notes"]
