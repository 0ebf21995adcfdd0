"""A paragraph for a paper or a grant report: the figure, the period and the method."""

from jobs.models.energy import CarbonHistory, CarbonSpan
from reports.coverage.recorded import Coverage
from reports.display.formatting import number
from reports.energy.footprint import Footprint, listed
from reports.periods import Period, day_label, day_of

# With more changes than this, a range says it better.
_MOST_TERMS_LISTED = 4


def paragraph_about(account: str, footprint: Footprint, coverage: Coverage, period: Period) -> str:
    """It names the days that have records, which may be fewer than the period's."""
    totals = footprint.totals
    dates = listed(coverage.dates_in(period)) or period.dates
    if period.has_time_of_day and not coverage.is_partial(period):
        dates = period.dates
    hours = f"{number(totals.core_hours)} core-hours"
    if totals.gpu_hours:
        hours += f" and {number(totals.gpu_hours)} GPU-hours"
    sentences = [
        f"In the period {dates}, the jobs of {account} on the {coverage.cluster} cluster used "
        f"{hours}, and {footprint.energy} of electricity at the compute nodes.",
    ]
    if footprint.carbon:
        sentences.append(f"That corresponds to about {footprint.carbon}.")
    sentences.append(footprint.quality)
    if footprint.carbon:
        sentences.append(_carbon_method(coverage, period))
    sentences.append("Idle nodes, storage, the network and making the hardware are not counted.")
    return " ".join(sentences)


def _carbon_method(coverage: Coverage, period: Period) -> str:
    cluster = coverage.cluster
    since, before = period.bounds(cluster.zone)
    if recorded := coverage.of_period(period):
        since = recorded[0].since
        before = recorded[-1].before
    spans = list(CarbonHistory(cluster).between(since, before))
    method = (
        "Carbon is each day's energy times the data centre's power usage effectiveness (PUE) "
        "and the carbon intensity of its electricity"
    )
    if not spans:
        return f"{method}."
    if len(spans) == 1 or len(spans) > _MOST_TERMS_LISTED:
        return f"{method}: {_terms_in_words(spans)}."
    dated = [
        f"{_terms_in_words([span])} from {day_label(day_of(span.since, cluster))}" for span in spans
    ]
    return f"{method}: {'; '.join(dated)}."


def _terms_in_words(spans: list[CarbonSpan]) -> str:
    pue = _range_of([span.terms.pue for span in spans])
    grams = _range_of([span.terms.grams_per_kwh for span in spans])
    return f"a PUE of {pue} and {grams} g CO₂e/kWh"


def _range_of(values: list[float]) -> str:
    if min(values) == max(values):
        return f"{values[0]:g}"
    return f"{min(values):g} to {max(values):g}"
