import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from jobs.models import PendingJob
from reports.models.forecasts import FittedTrees, ForecastReview
from reports.waiting.forecast.examples import examples_known_at
from reports.waiting.forecast.history import QueueHistory
from reports.waiting.forecast.inputs import inputs_of
from reports.waiting.forecast.timeline import Questions
from reports.waiting.outlook import Forecast, Outlook
from tests.reports.waiting.queues import (
    LONG_WAIT,
    SHORT_WAIT,
    change,
    history,
    prepare_forecasts,
    waited,
    waiting,
)
from tests.support.data import DAY, HOUR, NOW, run, store


def about(seconds):
    return pytest.approx(seconds, rel=0.3)


@pytest.fixture
def replay(command):
    def rows_by_id(since, before=NOW + 1):
        start, end = (datetime.fromtimestamp(edge, UTC).isoformat() for edge in (since, before))
        printed = command("waits", "--start", start, "--end", end, "--format", "json")
        return {row["job_id"]: row for row in json.loads(printed)}

    return rows_by_id


@pytest.fixture
def lone_job(queue):
    """Job 39 has just arrived and asks for a day. The held job 45 is the only other."""
    PendingJob.objects.exclude(job_id__in=["39", "45"]).delete()
    request = {"user": "wren", "memory_bytes": 16 * 2**30, "time_limit_seconds": DAY}
    change("39", submit=NOW, eligible=NOW, position=1, **request)


@pytest.fixture
def forecast_by_trees(cluster, lone_job, command):
    store(cluster, *history())
    prepare_forecasts(cluster, command)


@pytest.fixture
def short_history(cluster, lone_job):
    """Twenty jobs waited 10, 20, ... 200 minutes."""
    store(cluster, *(waited(100 + step, step * 600) for step in range(1, 21)))


@pytest.mark.parametrize(
    ("median", "bound", "sentence"),
    [
        (7000, 30_000, "Likely in about 2 h; nine times in ten within 9 h."),
        (0, 0, "Likely within a minute; nine times in ten within 1 min."),
        (200, 1300, "Likely in about 3 min; nine times in ten within 25 min."),
        (40 * HOUR, 75 * HOUR, "Likely in about 40 h; nine times in ten within 4 d."),
    ],
)
def test_a_forecast_is_said_in_round_figures(median, bound, sentence):
    assert Forecast(median, bound).sentence == sentence


def test_a_replay_learns_which_jobs_wait_long(cluster, replay):
    store(cluster, *history())
    rows = replay(NOW - 12 * HOUR).values()
    assert {row["wait_seconds"] for row in rows} == {SHORT_WAIT, LONG_WAIT}
    for row in rows:
        assert row["forecast"]["median_seconds"] == about(row["wait_seconds"])


def test_a_replay_learns_of_the_few_jobs_that_wait_long(cluster, replay):
    short_jobs = [run for run in history(jobs_a_day=300) if run.time_limit_seconds == HOUR]
    long_jobs = [run for run in history(jobs_a_day=40) if run.time_limit_seconds == DAY]
    store(cluster, *short_jobs, *long_jobs)
    rows = replay(NOW - 6 * HOUR).values()
    assert {row["wait_seconds"] for row in rows} == {SHORT_WAIT, LONG_WAIT}
    for row in rows:
        assert row["forecast"]["median_seconds"] == about(row["wait_seconds"])


def test_a_forecast_does_not_use_the_future(cluster, replay):
    cut = NOW - 10 * HOUR

    store(cluster, *history())
    forecasts = {job_id: row["forecast"] for job_id, row in replay(cut - 6 * HOUR, cut).items()}

    cluster.jobs.filter(start__gt=cut).update(start=NOW, until=NOW, end=NOW)
    cluster.jobs.filter(submit__gt=cut).delete()
    again = {job_id: row["forecast"] for job_id, row in replay(cut - 6 * HOUR, cut).items()}
    assert all(forecasts.values())
    assert again == forecasts


def test_the_first_jobs_of_a_cluster_have_no_forecast(cluster, replay):
    store(cluster, waited(1, 600))
    assert replay(NOW - 2 * DAY)["1"]["forecast"] is None


def test_a_job_that_was_cancelled_while_it_waited_has_no_wait(cluster, replay):
    store(cluster, waited(1, 600))
    cluster.jobs.update(start=None, state="CANCELLED")
    assert replay(NOW - 2 * DAY)["1"]["wait_seconds"] is None


def test_a_job_that_was_cancelled_while_it_waited_never_counts_as_running(cluster):
    store(cluster, waited(1, 600), waited(2, 600, submit=NOW - HOUR))
    cluster.jobs.filter(job_id="1").update(start=None, state="CANCELLED")
    timeline = QueueHistory(cluster).timeline(since=0)
    questions = Questions.on_arrival(timeline, timeline.rows_eligible(NOW - HOUR, NOW))
    assert inputs_of(questions)["cluster_cores_needed"].tolist() == [12]


@pytest.mark.parametrize(("ended_runs", "hours_back"), [(2, 2), (5, 24)])
def test_history_is_read_back_only_so_many_runs(cluster, ended_runs, hours_back):
    for hours in (1, 2, 3):
        store(cluster, run(str(hours), start=NOW - hours * HOUR - 60, seconds=60))
    assert QueueHistory(cluster).reach_back(NOW, DAY, ended_runs) == NOW - hours_back * HOUR


def test_a_wait_is_counted_from_when_the_job_became_eligible(cluster, replay):
    store(cluster, run("1", start=NOW - DAY, submit=NOW - 5 * DAY, eligible=NOW - DAY - 60))
    assert replay(NOW - 2 * DAY)["1"]["wait_seconds"] == 60


def test_an_empty_cluster_has_no_waits(cluster, command):
    assert json.loads(command("waits", "--format", "json")) == []


def test_the_page_and_the_replay_give_the_same_forecast(
    cluster, forecast_by_trees, priority, replay
):
    [live] = priority("39")
    PendingJob.objects.all().delete()
    store(cluster, waited(39, HOUR, submit=NOW, time_limit_seconds=DAY))
    assert live["forecast"]["median_seconds"] == about(LONG_WAIT)
    assert live["forecast"] == replay(NOW)["39"]["forecast"]


def test_a_job_that_has_waited_is_told_what_is_left(cluster, lone_job, command):
    store(cluster, *history())
    change("39", submit=NOW - 3 * HOUR, eligible=NOW - 3 * HOUR)
    prepare_forecasts(cluster, command)
    assert waiting("39").forecast.median_seconds == pytest.approx(HOUR, rel=0.6)


def test_a_job_that_has_waited_gets_a_wider_bound(cluster, lone_job, command):
    store(cluster, *history())
    change("39", submit=NOW - 600, eligible=NOW - 600)
    prepare_forecasts(cluster, command)
    forecast = waiting("39").forecast
    assert forecast.median_seconds == about(LONG_WAIT)
    assert 1.49 < forecast.ninetieth_percentile_seconds / forecast.median_seconds < 3


def test_a_job_that_still_waits_is_learnt_from_as_halfway_through(cluster):
    store(cluster, waited(1, 20 * HOUR, submit=NOW - DAY))
    moment = NOW - DAY + 5 * HOUR
    examples = examples_known_at(QueueHistory(cluster).timeline(since=0), moment, since=0)
    whole_waits = examples.questions.waited_seconds + examples.seconds_left
    assert len(whole_waits) > 1
    assert set(whole_waits) == {10 * HOUR}


def test_every_face_shows_the_forecast(forecast_by_trees, admin_client, command):
    assert "Likely in about 4 h; nine times in ten" in command("priority", "39")
    assert "In about 4 h" in admin_client.get("/jobs/alpha/39/").text
    assert "in about 4 h" in admin_client.get("/people/wren/").text


def test_the_queue_page_says_how_good_forecasts_were(forecast_by_trees, admin_client):
    page = " ".join(admin_client.get("/queue/").text.split())
    assert "to within a factor of two for 100%" in page


def test_the_likely_wait_of_a_new_job_names_a_shorter_limit_that_helps(cluster, forecast_by_trees):
    outlook = Outlook(cluster)
    long = outlook.likely_wait("cpu", cores=12, gpus=0, seconds=DAY)
    assert LONG_WAIT / 2 < long.forecast.median_seconds < LONG_WAIT * 2
    assert long.shorter.time_limit_seconds == HOUR
    assert outlook.likely_wait("cpu", cores=12, gpus=0, seconds=HOUR).shorter is None
    assert outlook.likely_wait("cpu", cores=500, gpus=0, seconds=DAY) is None


def test_trees_are_not_fitted_again_until_that_is_due(cluster, forecast_by_trees, command, clock):
    stored = set(FittedTrees.objects.values_list("pk", flat=True))
    clock.shift(120)
    prepare_forecasts(cluster, command)
    assert set(FittedTrees.objects.values_list("pk", flat=True)) == stored
    assert waiting("39").forecast.median_seconds == about(LONG_WAIT)


def test_history_that_is_loaded_later_is_learnt_at_once(cluster, short_history, command):
    prepare_forecasts(cluster, command)
    assert Outlook(cluster).is_rough
    store(cluster, *history())
    prepare_forecasts(cluster, command)
    assert not Outlook(cluster).is_rough


def test_trees_of_another_release_are_not_used(cluster, forecast_by_trees, command):
    ForecastReview.objects.update(method_version=0)
    FittedTrees.objects.update(trees_json="{}")
    prepare_forecasts(cluster, command)
    assert waiting("39").forecast.median_seconds == about(LONG_WAIT)


@pytest.mark.parametrize(
    ("waited_minutes", "median_minutes", "bound_minutes"),
    [(0, 100, 180), (95, 55, 95), (300, 300, 2700)],
    ids=["just arrived", "halfway", "longer than any other"],
)
def test_with_little_history_the_latest_waits_stand_in(
    cluster, short_history, command, waited_minutes, median_minutes, bound_minutes
):
    change("39", submit=NOW - waited_minutes * 60, eligible=None)
    prepare_forecasts(cluster, command)
    assert waiting("39").forecast == Forecast(median_minutes * 60, bound_minutes * 60)
    assert "little history" in " ".join(command("priority", "39").split())


@pytest.mark.parametrize("reason", ["JobHeldUser", "Dependency", "BeginTime", "BadConstraints"])
def test_a_job_that_does_not_wait_for_its_turn_has_no_forecast(
    cluster, short_history, command, priority, reason
):
    prepare_forecasts(cluster, command)
    change("39", reason=reason)
    assert priority("39")[0]["forecast"] is None


def test_a_range_keeps_its_forecast_as_its_tasks_start(cluster, short_history, command):
    change("39", job_id="39_[1-9]")
    prepare_forecasts(cluster, command)
    change("39_[1-9]", job_id="39_[4-9]")
    assert waiting("39_[4-9]").forecast.median_seconds == 6000


def test_an_old_forecast_is_not_shown(cluster, short_history, command, clock):
    prepare_forecasts(cluster, command)
    clock.shift(2 * HOUR)
    assert waiting("39").forecast is None


def test_a_queue_that_has_not_been_read_lately_gets_no_forecast(
    cluster, short_history, command, clock
):
    clock.shift(2 * HOUR)
    prepare_forecasts(cluster, command)
    assert waiting("39").forecast is None


def test_pages_and_other_commands_do_not_import_the_learner():
    """`check` imports every page."""
    program = [sys.executable, "-X", "importtime", "-m", "django", "check"]
    imports = subprocess.run(program, capture_output=True, text=True, check=True).stderr
    assert "reports.waiting.outlook" in imports
    assert "xgboost" not in imports
