"""Any measures by any dimensions."""

from django.http import HttpResponse
from ninja import Field, Query, Router

from reports.api.schemas import Items, Scope
from reports.display import export
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.explore.question import Question
from reports.query.questions import DIMENSIONS, MEASURES

router = Router(tags=["usage"])


class QuestionParameters(Scope):
    by: list[str] = Field([], description=f"any label, and {', '.join(DIMENSIONS)}")
    show: list[str] = Field([], description=f"{', '.join(MEASURES)}; by default, core_hours")
    where: str = Field("", description="a condition, such as nodes > 4")


@router.get("/explore", response=Items[dict[str, str | float | None]])
def explore(request: SignedInRequest, parameters: Query[QuestionParameters]) -> HttpResponse:
    """Each row has a key for each name in `by` and `show`, where commas go between the names."""
    clusters = chosen_clusters(request, parameters.cluster)
    question = Question.read(",".join(parameters.by), ",".join(parameters.show), parameters.where)
    rows = question.rows(request.user, clusters, parameters.period())
    return HttpResponse(
        export.to_json(Items(list(map(question.plain_row, rows)))), "application/json"
    )
