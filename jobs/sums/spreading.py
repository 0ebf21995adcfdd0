"""How a run's amounts are spread over time.

Every amount is an integer, and a run's parts in adjoining periods add up to the whole exactly.
That is why sums which are kept up by adding and taking away always equal a rebuild.
"""

from collections.abc import Sequence

# A run is spread in exact proportion over this much of its end. Before that it adds a fixed
# amount in each quarter of an hour, so that the days of a runaway job can be summed at one stroke.
PROPORTIONAL_SECONDS = 31 * 86400
# Midnight falls on a quarter of an hour in every zone.
QUARTER_HOUR = 900


def spread(totals: Sequence[int], start: int, until: int, since: int, before: int) -> Sequence[int]:
    """Return the part that falls in a period, of totals that built up from `start` to `until`."""
    by_the_end = accrued_by(totals, start, until, before)
    if since <= start:
        return by_the_end
    already = accrued_by(totals, start, until, since)
    return [later - earlier for later, earlier in zip(by_the_end, already, strict=True)]


def accrued_by(totals: Sequence[int], start: int, until: int, moment: int) -> Sequence[int]:
    """Return how much of each total had built up before a moment."""
    if moment <= start:
        return [0] * len(totals)
    if moment >= until:
        return totals
    steady_until = until - PROPORTIONAL_SECONDS
    if steady_until <= start:
        passed = moment - start
        span = until - start
        return [total * passed // span for total in totals]

    accrued = []
    passed = max(moment - steady_until, 0)
    for total in totals:
        rate = quarter_hour_rate(total, until - start)
        steady = rate * min(moment, steady_until) // QUARTER_HOUR - rate * start // QUARTER_HOUR
        accrued.append(steady + (total - steady) * passed // PROPORTIONAL_SECONDS)
    return accrued


def quarter_hour_rate(total: int, span_seconds: int) -> int:
    # Adding 1 keeps the rate the same from poll to poll, whichever way the total was rounded.
    return (total + 1) * QUARTER_HOUR // span_seconds
