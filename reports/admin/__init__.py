"""The admin pages. Importing a module registers its pages."""

from reports.admin import budgets, job, labels, mail, notes, statements  # noqa: F401
