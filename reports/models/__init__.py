from reports.models.budgets import Budget
from reports.models.notes import NoteRule, Severity, validate_condition, validate_text

# A released migration imports the two validators from here.
__all__ = ["Budget", "NoteRule", "Severity", "validate_condition", "validate_text"]
