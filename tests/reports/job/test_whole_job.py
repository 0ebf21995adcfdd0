"""A requeued job and a chain of restarts are shown as a whole."""

from tests.support.data import DAY, HOUR, NOW, run, store

FIRST = NOW - 9 * DAY


def test_a_requeued_job_leads_with_all_of_its_runs(cluster, admin_client, command):
    states = ["COMPLETED", "PREEMPTED", "NODE_FAIL", "COMPLETED"]
    store(cluster, *(run("7", state, FIRST + 3 * n * HOUR) for n, state in enumerate(states)))

    page = admin_client.get("/jobs/alpha/7/")

    whole = page.context["report"].whole_job
    assert whole.service_units == 3 * 8
    assert (
        whole.sentence == "The whole job took 3 runs: 6 h of running, and 2 h of waiting between."
    )
    assert [part.ending for part in whole.parts] == [
        "Preempted by another job",
        "A node failed",
        "Completed",
    ]
    assert [other.start for other in page.context["other_runs"]] == [FIRST]
    assert "24 SU in all" in " ".join(command("report", "7").split())


def test_a_chain_of_restarts_is_shown_from_any_of_its_links(cluster, admin_client):
    link = {"seconds": DAY, "time_limit_seconds": DAY}
    states = ["TIMEOUT", "TIMEOUT", "COMPLETED", "TIMEOUT", "COMPLETED"]
    store(cluster, *(run(str(n), state, FIRST + n * DAY, **link) for n, state in enumerate(states)))
    whole = admin_client.get("/jobs/alpha/1/").context["report"].whole_job
    assert [job.job_id for job in whole.runs] == ["0", "1", "2"]
