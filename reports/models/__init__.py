"""Django finds the models of each module that is imported here."""

from reports.models import forecasts, labels, mail, prepared, saved_questions, statements  # noqa: F401
from reports.models.budgets import Budget
from reports.models.notes import NoteRule, Severity, validate_condition, validate_text

# A released migration imports the two validators from here.
__all__ = ["Budget", "NoteRule", "Severity", "validate_condition", "validate_text"]
