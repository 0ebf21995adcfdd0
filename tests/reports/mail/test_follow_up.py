import csv
import re
from datetime import UTC, datetime

import pytest

from jobs.models import Cluster, User
from reports.advice.preparing import MANY_RUNS
from reports.mail.recipients import choose
from reports.models.mail import Mail, MailSettings
from tests.reports.mail.runs import wasteful
from tests.support.data import DAY, HOUR, NOW, run, store
from tests.support.mail import text_of

SEND_TO_WREN = {"person": "wren", "topic": "first"}


@pytest.fixture
def support(cluster, client):
    client.force_login(User.objects.create(username="helper", is_support=True))
    return client


def rows_of(client):
    download = client.get("/follow-up/?format=csv").getvalue().decode("utf-8-sig")
    return list(csv.DictReader(download.splitlines()))


def sacct_file(path, first_id, start, cores):
    """Write five runs of ten hours, which keep two cores busy."""
    began = datetime.fromtimestamp(start, UTC).strftime("%FT%T")
    ended = datetime.fromtimestamp(start + 10 * HOUR, UTC).strftime("%FT%T")
    lines = [
        "JobID|JobName|User|Account|Partition|State|Submit|Start|End|Elapsed|Timelimit"
        "|NNodes|AllocCPUS|ReqMem|TotalCPU|MaxRSS"
    ]
    for job_id in range(first_id, first_id + 5):
        ran = f"COMPLETED|{began}|{began}|{ended}|10:00:00"
        lines.append(f"{job_id}|relax|wren|astro|cpu|{ran}|13:00:00|1|{cores}|8G|19:00:00|")
        lines.append(f"{job_id}.batch|batch||astro||{ran}||1|{cores}||19:00:00|6G")
    path.write_text("\n".join(lines) + "\n")
    return path


def test_from_ingest_to_a_mail_to_the_fix_to_the_saving(support, smtp, command, clock, tmp_path):
    command("ingest", sacct_file(tmp_path / "before", 1, NOW - DAY, cores=32), "--cluster", "alpha")
    command("notify")
    [message] = smtp.received
    advised_cores = int(re.search(r"--(?:cpus-per-task|ntasks)=(\d+)", text_of(message))[1])
    assert advised_cores < 32

    clock.shift(DAY)
    after = sacct_file(tmp_path / "after", 11, NOW + HOUR, cores=advised_cores)
    command("ingest", after, "--cluster", "alpha")

    saved_service_units = 5 * 10 * (32 - advised_cores)
    [row] = rows_of(support)
    assert float(row["saved_since_service_units"]) == saved_service_units
    assert f'"Saved since">{saved_service_units:,} SU<' in support.get("/follow-up/").text

    store(Cluster.objects.get(), *wasteful(100, name="fold", start=NOW + 6 * DAY))
    clock.shift(6 * DAY + HOUR)
    command("notify")
    assert len(smtp.received) == 2
    [row] = rows_of(support)
    assert float(row["saved_since_service_units"]) == saved_service_units
    assert row["first_told"] < row["last_told"]


def test_people_are_ranked_by_avoidable_charge_across_clusters(support, cluster):
    beta = Cluster.objects.create(name="beta", timezone="UTC")
    store(cluster, *wasteful(), *wasteful(100, user="ana", seconds=6 * HOUR))
    store(cluster, *wasteful(200, user="large", cores=512, cpu=0.95))
    store(beta, *wasteful())
    ranked = [(row["person"], row["cluster"]) for row in rows_of(support)]
    assert ranked == [("wren", "alpha beta"), ("ana", "alpha")]


def test_someone_who_was_never_told_has_no_saving_since(support, cluster):
    store(cluster, *wasteful())
    [row] = rows_of(support)
    assert row["saved_since_service_units"] == ""


def test_send_now_ignores_the_threshold_and_a_second_click(support, cluster, smtp):
    MailSettings.objects.create(avoidable_service_units=100_000)
    store(cluster, *wasteful())
    support.post("/follow-up/", SEND_TO_WREN)
    page = support.post("/follow-up/", SEND_TO_WREN, follow=True)
    assert smtp.addresses == ["wren@example.org"]
    assert "they have just been told" in page.text


def test_send_now_heeds_an_unsubscription(support, cluster, smtp):
    choose("wren", "avoidable", is_wanted=False)
    store(cluster, *wasteful())
    page = support.post("/follow-up/", SEND_TO_WREN, follow=True)
    assert "No mail went to wren: unsubscribed." in page.text


def test_send_now_sends_nothing_where_mail_is_off(support, cluster, smtp):
    Cluster.objects.update(sends_alerts=False)
    store(cluster, *wasteful())
    support.post("/follow-up/", SEND_TO_WREN)
    assert not Mail.objects.exists()


def test_send_now_leaves_the_mail_waiting_in_an_outage(support, cluster, smtp):
    store(cluster, *wasteful())
    smtp.stop()
    assert "in the outbox" in support.post("/follow-up/", SEND_TO_WREN, follow=True).text


def test_a_researcher_cannot_send_now(client, cluster, smtp):
    client.force_login(User.objects.create(username="ana"))
    assert client.post("/follow-up/", SEND_TO_WREN).status_code == 404


@pytest.mark.parametrize("people", [1, 8])
def test_the_pages_queries_do_not_grow_with_its_people(
    support, cluster, smtp, command, django_assert_max_num_queries, people
):
    for number in range(people):
        store(cluster, *wasteful(100 * number, user=f"user{number}"))
    command("notify")
    with django_assert_max_num_queries(23):
        support.get("/follow-up/")


def test_a_busy_cluster_gives_the_same_rows_from_its_prepared_ranking(support, cluster, command):
    store(cluster, *wasteful(), *wasteful(100, user="ana", seconds=6 * HOUR))
    store(cluster, *(run(str(1000 + number), user="sound") for number in range(MANY_RUNS)))
    afresh = rows_of(support)
    command("poll")
    assert "Prepared just now." in support.get("/follow-up/").text
    assert rows_of(support) == afresh
