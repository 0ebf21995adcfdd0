"""Runs side by side."""

import re

from jobs.models import JobSeries
from tests.support.data import DAY, HOUR, NOW, stored, summary


def rows_on(response):
    return {row.label: row for _, rows in response.context["sections"] for row in rows}


def test_runs_ticked_in_the_list_are_compared_with_the_earliest(cluster, admin_client):
    stored(cluster, "1", start=NOW - 2 * DAY, cores=16, cpu=0.2, node_list="c1")
    stored(cluster, "2", cores=4, cpu=0.8, seconds=2 * HOUR + 60, node_list="c2")
    ticked = re.findall(r'name="run"[^>]*value="([^"]+)"', admin_client.get("/jobs/").text)

    rows = rows_on(admin_client.get("/compare/", {"run": ticked}))

    assert [cell.text for cell in rows["Cores"].cells] == ["16", "4"]
    assert rows["CPU use"].cells[1].change == "up 60 points"
    assert rows["Charge"].cells[1].change == "down 75%"
    assert rows["Ran on"].differs
    assert not rows["Ran"].differs
    assert not rows["Memory"].differs
    assert "GPU use" not in rows


def test_an_unknown_or_doubtful_figure_is_no_difference(cluster, admin_client):
    stored(cluster, "1", start=NOW - 2 * DAY)
    stored(cluster, "2", cpu=None, peak_gib=1, accounted_memory_doubt="one_node")

    rows = rows_on(admin_client.get("/compare/?run=alpha/1&run=alpha/2"))

    assert not rows["CPU use"].differs
    assert not rows["Peak memory"].differs
    assert rows["Peak memory"].cells[1].is_doubtful


def test_the_least_busy_node_comes_first(cluster, admin_client):
    stored(cluster, "1", nodes=2, cores=8, jobstats_json=summary(0.9, 0))
    stored(cluster, "2")

    rows = rows_on(admin_client.get("/compare/?run=alpha/1&run=alpha/2"))

    assert rows["CPU use by node"].cells[0].text == "n1: 0%\nn0: 90%"


def test_too_few_or_too_many_runs_get_a_hint(cluster, admin_client):
    assert "You chose 1 run." in admin_client.get("/compare/?run=alpha/1&run=alpha/1").text
    assert "You chose 5 runs." in admin_client.get("/compare/", {"run": list("abcde")}).text


def test_charts_of_one_kind_share_a_scale(cluster, admin_client):
    for job_id, cores in (("1", 4), ("2", 20)):
        cpu = {"times": [NOW - DAY], "lines": {"c1": [2]}, "count": 1}
        JobSeries.objects.create(job=stored(cluster, job_id, cores=cores), series={"cpu": cpu})
    stored(cluster, "3")

    response = admin_client.get("/compare/series/?run=alpha/1&run=alpha/2&run=alpha/3")

    [[(_, small), (_, large), (_, unmeasured)]] = response.context["charts"].rows
    assert small.layout["yaxis"]["range"] == large.layout["yaxis"]["range"] == [0, 21]
    assert unmeasured is None
