from datetime import date, datetime, timedelta

import pytest

from reports.periods import Period

DAY = date(2026, 2, 15)


@pytest.mark.parametrize(
    ("preset", "dates"),
    [
        ("30d", "17 Jan 2026 to 15 Feb 2026"),
        ("last-month", "1 Jan 2026 to 31 Jan 2026"),
        ("last-quarter", "1 Oct 2025 to 31 Dec 2025"),
        ("year", "1 Jan 2026 to 15 Feb 2026"),
    ],
)
def test_presets(preset, dates):
    assert Period.named(preset, DAY).dates == dates


@pytest.mark.parametrize(
    ("preset", "dates"),
    [
        ("7d", "2 Feb 2026 to 8 Feb 2026"),
        ("month", "1 Jan 2026 to 15 Jan 2026"),
        ("last-month", "1 Dec 2025 to 31 Dec 2025"),
        ("year", "1 Jan 2025 to 15 Feb 2025"),
    ],
)
def test_the_period_before(preset, dates):
    assert Period.named(preset, DAY).previous().dates == dates


def test_some_hours_are_not_labelled_as_a_day():
    morning = datetime.fromisoformat("2025-10-22T05:00")
    period = Period(morning, morning + timedelta(hours=4))

    assert period.label == "22 Oct 2025 05:00 to 22 Oct 2025 09:00"
