from tests.support.services import wait_for


def test_a_waiting_job_is_given_a_forecast_and_a_held_one_is_not(lab, site):
    lab.wait_until_ended(*(lab.submit("lab_ana", "quick", "true", "--mem=100") for _ in range(10)))
    lab.submit("lab_ben", "blocker", "sleep 500", "-N2", "--exclusive")
    wait_for(lambda: lab.queue("%i", "-t", "R"), "the queue's nodes to fill")
    waiting = lab.submit("lab_ana", "next", "true")
    held = lab.submit("lab_ana", "held", "true", "--hold")
    wait_for(lambda: "None" not in lab.queue("%r", "-t", "PD"), "a reason for every job")

    site.run("poll")

    [row] = site.json("priority", waiting)
    assert 0 <= row["forecast"]["median_seconds"] <= row["forecast"]["ninetieth_percentile_seconds"]
    assert site.json("priority", held)[0]["forecast"] is None
    with site.serving():
        page = site.browser("lab_ana").get(f"/jobs/lab/{waiting}/").text
    assert "Nine times in ten within" in page
