"""What release 1.1 could store of prices and rates, and this one does not."""

import sqlite3
from contextlib import closing

from jobs.models import Rate
from tests.support.release import Release


def rule_of_the_first_rate():
    return Rate.objects.earliest("pk").rule


def test_a_closed_months_runs_get_their_price_back_and_a_rate_its_true_rule(tmp_path):
    release = Release("1.1.0")
    site = release.on_sqlite(tmp_path)
    with closing(sqlite3.connect(tmp_path / "hpcportal.sqlite3")) as database:
        # March was closed at 0.02 EUR. Then the price was doubled for all time.
        database.executescript("""
            UPDATE jobs_price SET per_service_unit = 0.04;
            UPDATE jobs_job SET cost_micros = cost_micros * 2;
            UPDATE jobs_rate SET cores_per_node = NULL, mem_gib_per_node = NULL
            WHERE id = (SELECT MIN(id) FROM jobs_rate);
        """)

    [run] = site.json("report", "4101188", "--cluster", "alpha")

    assert (run["cost"], run["currency"]) == (3.040178, "EUR")
    assert site.call(rule_of_the_first_rate) == "cores"
