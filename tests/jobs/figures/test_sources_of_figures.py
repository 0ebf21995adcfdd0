import pytest

from jobs.sources.summary import NodeUse, Summary
from tests.support.data import HOUR, stored, summary


def test_each_figure_takes_the_best_source_that_has_it(cluster):
    node = NodeUse("n0", cpu_seconds=2 * HOUR, cores=4, memory_used_bytes=5, memory_limit_bytes=0)
    job = stored(
        cluster, prometheus_json=Summary([node]).to_json(), jobstats_json=summary(0.5, peak_gib=4)
    )
    assert (job.cpu_efficiency, job.cpu_source) == (0.25, "prometheus")
    assert (job.memory_efficiency, job.memory_source) == (0.25, "jobstats")


def test_a_summary_taken_while_running_does_not_speak_for_the_ended_run(cluster):
    partial = Summary([NodeUse("n0", cpu_seconds=HOUR, cores=4)], partial_seconds=HOUR)
    running = stored(cluster, state="RUNNING", cpu=None, prometheus_json=partial.to_json())
    assert running.cpu_efficiency == 0.25
    assert stored(cluster).cpu_source == "accounting"


@pytest.mark.parametrize(
    ("accounted_share", "efficiency", "source"),
    [(1, 1, "accounting"), (0.1, 0.75, "prometheus"), (None, 0.75, "prometheus")],
)
def test_a_short_run_keeps_the_cpu_time_after_its_last_scrape(
    cluster, accounted_share, efficiency, source
):
    job = stored(
        cluster, seconds=120, cpu=accounted_share, prometheus_json=summary(0.75, seconds=120)
    )
    assert (job.cpu_efficiency, job.cpu_source) == (efficiency, source)
