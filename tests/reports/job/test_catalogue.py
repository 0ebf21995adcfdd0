"""A search of a busy month reads only the runs that the catalogue names, and finds the same."""

import pytest

from jobs.models import User
from reports.job import catalogue, filters
from reports.job.catalogue import prepare_catalogue
from reports.job.filters import Selection
from reports.models.prepared import CatalogueEntry
from reports.periods import DEFAULT_PRESET, Period, today
from reports.prepared.preparations import ALL_TIME
from tests.support.data import DAY, NOW, run, store


@pytest.fixture
def busy(cluster, monkeypatch):
    """Forty runs of one kind and a few rare ones, on a site where ten are few."""
    monkeypatch.setattr(filters, "FEW_RUNS", 10)
    monkeypatch.setattr(catalogue, "MOST_CANDIDATES", 10)
    store(
        cluster,
        *(run(str(100 + number), start=NOW - 3 * DAY, name="usual") for number in range(40)),
        run("1", name="Fold_50%", start=NOW - 9 * DAY, nodes=64, node_list="n[1-64]"),
        run("2", name="fold_500", user="ibis", account="bio", queue="long-exec"),
        run("3", "FAILED", name="Größe", comment="for the Paper", exit_code=7, node_list="n7"),
        run("4", name="fold of old", start=NOW - 90 * DAY),
    )
    prepare_catalogue(cluster)
    return cluster


def selection(cluster, viewer=None, period=None, **choices):
    period = period or Period.named(DEFAULT_PRESET, today([cluster]))
    return Selection(viewer or User.operator(), [cluster], period, choices)


def found(cluster, **choices):
    return sorted(selection(cluster, **choices).runs.values_list("job_id", flat=True))


@pytest.mark.parametrize(
    ("choices", "job_ids"),
    [
        ({"name": "FOLD"}, ["1", "2"]),
        ({"name": "50%"}, ["1"]),
        ({"name": "f*500"}, ["2"]),
        ({"name": "größe"}, ["3"]),
        ({"name": "the paper"}, ["3"]),
        ({"name": "l", "queue": "long"}, ["2"]),
        ({"name": "nothing"}, []),
        ({"node": "n7"}, ["1", "3"]),
        ({"queue": "long"}, ["2"]),
        ({"where": "nodes > 2 * 8"}, ["1"]),
        ({"where": "elapsed_seconds > hour and exit_code in (7, 8)"}, ["3"]),
        ({"where": "not state == 'COMPLETED'"}, ["3"]),
        ({"where": "startswith(queue, 'lo')"}, ["2"]),
    ],
)
def test_something_rare_is_found_among_a_few_candidates(busy, choices, job_ids):
    assert found(busy, **choices) == job_ids

    CatalogueEntry.objects.update(run_pks=[])
    assert found(busy, **choices) == []


@pytest.mark.parametrize(
    ("choices", "runs"),
    [
        ({"name": "usual"}, 40),
        ({"where": "nodes < 2"}, 42),
        ({"where": "nodes > 8 or exit_code == 7"}, 2),
        ({"where": "nodes > cores"}, 1),
        ({"name": "fold", "period": ALL_TIME}, 3),
    ],
)
def test_what_the_catalogue_cannot_tell_is_read_from_the_runs(busy, choices, runs):
    assert len(found(busy, **choices)) == runs


@pytest.mark.parametrize("column", sorted(catalogue.VARIABLES))
def test_a_condition_can_ask_about_each_column(busy, column):
    known = found(busy, where=f"known({column})")
    unknown = found(busy, where=f"not known({column})")

    assert len(known) + len(unknown) == 43


@pytest.mark.parametrize("is_renewed", [False, True])
def test_runs_that_were_stored_or_renamed_since_are_found(busy, is_renewed):
    store(busy, run("5", name="refold", start=NOW - 20 * DAY))
    store(busy, run("100", name="unfolded", start=NOW - 3 * DAY))
    store(busy, run("2", name="other", user="ibis", account="bio", queue="long-exec"))
    if is_renewed:
        prepare_catalogue(busy)

    assert found(busy, name="fold") == ["1", "100", "5"]


def test_a_later_round_lists_only_the_days_that_changed(busy):
    earlier_days = CatalogueEntry.objects.filter(day__lt=NOW // DAY - 1)
    before = set(earlier_days)
    store(busy, run("5", name="latest"))

    prepare_catalogue(busy)

    assert set(earlier_days) == before
    assert CatalogueEntry.objects.filter(text__contains="LATEST").exists()


def test_candidates_pass_the_gate(busy):
    assert found(busy, viewer=User.objects.create(username="wren"), name="fold") == ["1"]


def test_a_mistake_is_placed_in_the_whole_condition(busy, admin_client):
    page = admin_client.get("/jobs/", {"where": "cores > 1 and nodes > 'x'"})

    assert page.status_code == 400
    assert "At character 23" in page.text
