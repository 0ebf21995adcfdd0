from typing import Any

from django.core.management.base import CommandParser

from jobs.models import User
from reports.explore.dimensions import words_for
from reports.explore.measures import figure_text
from reports.explore.question import Question
from reports.management.base import ReportCommand
from reports.periods import Period
from reports.query.questions import DIMENSIONS, MEASURES, Row


class Command(ReportCommand):
    help = "Sum any measures by any dimensions."
    has_period = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--by",
            action="append",
            default=[],
            metavar="D[,D]",
            help=f"any label, and {', '.join(DIMENSIONS)}",
        )
        parser.add_argument(
            "--show",
            action="append",
            default=[],
            metavar="M[,M]",
            help=f"{', '.join(MEASURES)}; by default, core_hours",
        )
        parser.add_argument("--where", default="", metavar="CONDITION", help="such as 'nodes > 4'")

    def handle(self, *args: Any, **options: Any) -> None:
        clusters = self.clusters(options["cluster"])
        period = Period(options["start"], options["end"])
        by = ",".join(options["by"])
        question = Question.read(by, ",".join(options["show"]), options["where"])
        rows = question.rows(User.operator(), clusters, period)
        if self.print_data(question.row_type, map(question.plain_row, rows)):
            return
        headings = [dimension.title for dimension in question.by]
        headings += [f">{measure.title}" for measure in question.show]
        self.print_table(headings, (_cells(question, row) for row in rows))


def _cells(question: Question, row: Row) -> list[str]:
    names = map(words_for, question.by, row.values)
    return [*names, *(figure_text(measure, row) for measure in question.show)]
