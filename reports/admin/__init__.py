"""The admin pages. Importing a module registers its pages."""

from reports.admin import budgets, job, mail, notes, statements  # noqa: F401
