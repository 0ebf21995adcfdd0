from reports.models.budgets import Budget
from reports.models.notes import NoteRule, Severity, validate_condition, validate_text
from reports.subjects import modules_in

# A released migration imports the two validators from here.
__all__ = ["Budget", "NoteRule", "Severity", "validate_condition", "validate_text"]

modules_in(__name__)
