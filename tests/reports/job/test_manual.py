"""The manual's lists are whole."""

from dataclasses import fields

import pytest

from reports.job.filters import JobFilters
from reports.job.report import ReportRow
from reports.notes.texts import EXTRA_PLACEHOLDERS
from reports.notes.variables import VARIABLES
from tests.support.site import CHECKOUT

LISTS = {
    "rule variables": ("rules.md", list(VARIABLES)),
    "placeholders": ("rules.md", [f"{{{name}}}" for name in EXTRA_PLACEHOLDERS]),
    "filters": ("jobs.md", list(JobFilters.base_fields)),
    "columns": ("jobs.md", [field.name for field in fields(ReportRow)]),
}


@pytest.mark.parametrize(("page", "names"), LISTS.values(), ids=LISTS)
def test_the_manual_lists_every_name(page, names):
    text = (CHECKOUT / "docs" / page).read_text()

    assert [name for name in names if f"`{name}`" not in text] == []
