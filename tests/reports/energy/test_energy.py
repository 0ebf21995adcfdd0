"""Energy and carbon, from their sources to the pages."""

import csv
import json
from datetime import UTC, datetime

import pytest
from django.core.management.base import CommandError
from django.test import Client

from jobs.models import Job, Lead, Queue, User
from jobs.polling.diagnosis.energy import examine_energy
from jobs.sources.records import AssociationLine
from jobs.sources.summary import GpuUse, Summary
from jobs.storing import upkeep
from jobs.storing.repricing import changing_prices
from jobs.units import GIB
from reports.advice import footprints
from reports.job import step_folds
from tests.reports.energy.metered import BEGUN, kwh_by_job, metered
from tests.reports.pipelines.tasks import task
from tests.reports.usage.cast import account, rows
from tests.support.data import HOUR, run, store

JULY = int(datetime(2025, 7, 1, tzinfo=UTC).timestamp())
NEW_YEAR = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp())
YEAR = ["--start", "2025-01-01", "--end", "2026-01-01"]


def enter_watts(cluster, queue="cpu", **watts):
    with changing_prices(cluster):
        Queue.objects.update_or_create(cluster=cluster, name=queue, defaults=watts)
    upkeep.catch_up(cluster)


def drawing(*watts):
    return Summary(gpus=[GpuUse("n1", str(n), mean_watts=w) for n, w in enumerate(watts)]).to_json()


def words_of(response):
    return " ".join(response.text.split())


TWO_GPUS = {"gpus": 2, "prometheus_json": drawing(300, 200)}
BOTH_WATTS = {"watts_per_core": 10, "watts_per_gpu": 350}


@pytest.mark.parametrize(
    ("fields", "watts", "kwh", "source"),
    [
        ({"kwh": 1.6}, BOTH_WATTS, 1.6, "measured"),
        ({"kwh": None}, {}, None, None),
        ({"kwh": None}, BOTH_WATTS, 0.08, "estimated"),
        ({"kwh": None, "gpus": 2}, BOTH_WATTS, 1.48, "estimated"),
        ({"kwh": None, "gpus": 1, "gpu_type": "1g.10gb"}, BOTH_WATTS, 0.18, "estimated"),
        ({"kwh": None, "gpus": 2}, {"watts_per_core": 10}, None, None),
        ({"kwh": None, **TWO_GPUS}, {}, 1, "gpus_only"),
        ({"kwh": None, **TWO_GPUS}, BOTH_WATTS, 1.08, "gpus_and_estimate"),
        ({"kwh": 1.6, **TWO_GPUS}, {}, 1.6, "measured"),
        ({"kwh": 0.3, **TWO_GPUS}, {}, 1, "gpus_only"),
        ({"kwh": None, "gpus": 2, "prometheus_json": drawing(300, None)}, {}, None, None),
    ],
)
def test_a_run_takes_the_best_source_and_names_it(cluster, command, fields, watts, kwh, source):
    store(cluster, metered(1, **fields))
    enter_watts(cluster, **watts)

    [row] = rows(command, "jobs")

    assert (row["energy_kwh"], row["energy_source"]) == (pytest.approx(kwh), source)
    assert row["co2e_kg"] is None


def test_the_report_gives_one_line_and_keeps_its_verdict(cluster, command, admin_client):
    store(cluster, metered(1, 1.6, read_bytes=3 * GIB, written_bytes=GIB))
    command("cluster", "alpha", "--pue", "1.25", "--carbon-grams-per-kwh", "200")
    energy = (
        "It used 1.6 kWh, measured by Slurm on nodes that it had to itself. "
        "That is about 400 g CO₂e."
    )

    [report] = rows(command, "report", "1")

    assert report["verdict"] == "It completed, and made good use of what it asked for."
    assert report["notes"] == [{"rule": "energy", "severity": "info", "text": energy}]
    line = f"{energy} It read 3 GiB and wrote 1 GiB."
    assert line in " ".join(command("report", "1").split())
    assert line in admin_client.get("/jobs/alpha/1/").text


@pytest.fixture
def greening_year(cluster, command):
    """Each job draws 1 kW. Two of them run across a change of intensity, at midnight."""
    store(
        cluster,
        account("astro", "root"),
        AssociationLine("astro", "wren", "", ""),
        metered(1, 10, hours=10, start=JULY - 100 * HOUR),
        metered(2, 10, hours=10, start=JULY - 4 * HOUR),
        metered(3, 10, hours=10, start=NEW_YEAR - 3 * HOUR),
    )
    grams = "--carbon-grams-per-kwh"
    command("cluster", "alpha", "--pue", "1.5", grams, "400")
    command("cluster", "alpha", grams, "100", "--valid-from", "2025-07-01")
    command("cluster", "alpha", "--pue", "1.2", grams, "50", "--valid-from", "2026-01-01")


# 14 kWh at 1.5 x 400 g, and 9 kWh at 1.5 x 100 g.
CARBON_OF_2025 = 8.4 + 1.35


def test_a_years_carbon_takes_each_days_intensity(greening_year, command, admin_client):
    [total] = rows(command, "explore", "--by", "year", "--show", "energy_kwh,co2e_kg", *YEAR)
    assert (total["energy_kwh"], total["co2e_kg"]) == (23, pytest.approx(CARBON_OF_2025))

    for table in ("clusters", "months", "accounts"):
        response = admin_client.get("/year/", {"year": 2025, "table": table, "format": "csv"})
        lines = csv.DictReader(response.getvalue().decode("utf-8-sig").splitlines())
        carbon = sum(float(line["co2e_kg"] or 0) for line in lines)
        assert carbon == pytest.approx(CARBON_OF_2025)
    assert "9.8 kg CO₂e" in admin_client.get("/year/?year=2025").text


@pytest.mark.parametrize("where", [[], ["--where", "energy_kwh > 5 and co2e_kg > 0"]])
def test_months_part_a_run_at_the_change(greening_year, command, where):
    months = rows(command, "explore", "--by", "month", "--show", "co2e_kg", *where)

    assert {row["month"]: row["co2e_kg"] for row in months} == pytest.approx(
        {"2025-06": 8.4, "2025-07": 0.9, "2025-12": 0.45, "2026-01": 0.42}
    )


def test_a_runs_own_carbon_follows_a_change_that_came_while_it_ran(greening_year, command):
    carbon = {row["job_id"]: row["co2e_kg"] for row in rows(command, "jobs")}

    assert carbon == pytest.approx({"1": 6, "2": 3.3, "3": 0.87})


def test_carbon_needs_both_figures(cluster, command):
    store(cluster, metered(1, 1))

    command("cluster", "alpha", "--carbon-grams-per-kwh", "200")

    assert "both --pue and" in command.errors.getvalue()
    assert rows(command, "explore", "--by", "cluster", "--show", "energy_kwh,co2e_kg") == [
        {"cluster": "alpha", "energy_kwh": 1, "co2e_kg": None}
    ]


@pytest.mark.parametrize("option", ["--pue=0.8", "--pue=nan", "--carbon-grams-per-kwh=-1"])
def test_an_impossible_factor_is_refused(cluster, command, option):
    with pytest.raises(CommandError, match=r"pue|carbon"):
        command("cluster", "alpha", option)
    assert not cluster.carbon_factors.exists()


def test_only_a_lead_gets_the_paragraph(greening_year, cluster, client):
    cluster.members_see_totals = True
    cluster.save(update_fields=["members_see_totals"])
    lead = User.objects.create(username="heron")
    Lead.objects.create(user=lead, account=cluster.accounts.get(name="astro"))
    address = "/groups/alpha/astro/?start=2025-06-26&end=2025-07-02"

    client.force_login(User.objects.create(username="wren"))
    page = client.get(address).text
    assert "20 kWh" in page
    assert "grant report" not in page

    client.force_login(lead)
    assert client.get(address).context["group"].footprint_paragraph == (
        "In the period 26 Jun 2025 to 1 Jul 2025, the jobs of astro on the alpha cluster used 80 "
        "core-hours, and 20 kWh of electricity at the compute nodes. That corresponds to about "
        "9.3 kg CO₂e. Of this energy, 100% was measured. Carbon is each day's energy times the "
        "data centre's power usage effectiveness (PUE) and the carbon intensity of its "
        "electricity: a PUE of 1.5 and 400 g CO₂e/kWh from 26 Jun 2025; a PUE of 1.5 and 100 g "
        "CO₂e/kWh from 1 Jul 2025. Idle nodes, storage, the network and making the hardware are "
        "not counted."
    )


def test_a_total_says_how_good_it_is(cluster, command, admin_client):
    store(
        cluster,
        account("astro", "root"),
        metered(1, 5, node_list="n2", start=BEGUN - 48 * HOUR),
        metered(2, 3),
        metered(3, 3),
        metered(4, None, node_list="n3", queue="old"),
        metered(5, None, node_list="n4"),
    )
    enter_watts(cluster, "old", watts_per_core=250)
    day = f"{datetime.fromtimestamp(BEGUN, UTC):%F}"
    command("cluster", "alpha", "--pue=1", "--carbon-grams-per-kwh=1000", f"--valid-from={day}")

    for address in ("/groups/alpha/astro/", "/year/", Job.objects.first().get_absolute_url()):
        page = admin_client.get(address)
        if "/jobs/" in address:
            page = admin_client.get(page.context["report"].workload.url)
        assert "<b>10 kWh</b> · Carbon: about <b>5 kg CO₂e</b>" in words_of(page)
        assert (
            "Of this energy, 50% was measured, 30% was shared out from the meters of shared nodes "
            "and 20% was estimated from watts for each core and GPU. The energy of 20% of the "
            "core-hours is not known, and is left out. The carbon leaves out 50% of the energy"
        ) in page.text


def test_a_total_says_where_only_the_gpus_are_counted(cluster, admin_client):
    store(cluster, metered(1, None, **TWO_GPUS))

    assert "only the GPUs are counted" in admin_client.get("/year/").text
    assert "GPUs only" in admin_client.get("/explore/?by=queue&show=energy_kwh").text


def test_a_pipeline_run_adds_up_its_tasks(cluster, command, admin_client):
    store(cluster, *(task(n, node_list=f"n{n}", accounted_joules=3_600_000) for n in (1, 2, 3)))
    [pipeline] = rows(command, "pipelines")

    assert "<b>3 kWh</b>" in admin_client.get(f"/pipelines/alpha/{pipeline['pipeline']}/").text


def test_the_energy_of_very_many_runs_is_prepared_and_passes_the_gate(
    cluster, command, admin_client, monkeypatch
):
    monkeypatch.setattr(footprints, "MANY_RUNS", 2)
    monkeypatch.setattr(step_folds, "MANY_RUNS", 2)
    for number, charged in enumerate(["astro", "astro", "bio"]):
        meter = {"node_list": f"n{number}", "accounted_joules": 3_600_000}
        store(cluster, task(number, account=charged, **meter))
    command("poll")
    command("user", "pi", "--lead", "astro")
    lead = Client()
    lead.force_login(User.objects.get(username="pi"))
    [pipeline] = rows(command, "pipelines")

    for address in (
        f"/pipelines/alpha/{pipeline['pipeline']}/",
        "/workloads/alpha/?user=wren&name=nextflow:ALIGN",
    ):
        page = admin_client.get(address).text
        assert "<b>3 kWh</b>" in page
        assert "Prepared just now" in page
        assert "<b>2 kWh</b>" in lead.get(address).text


def test_a_cluster_without_energy_shows_none_and_is_told_how_to_get_it(cluster, admin_client):
    store(cluster, account("astro", "root"), run())

    for address in ("/jobs/alpha/1/", "/groups/alpha/astro/", "/year/"):
        assert "kWh" not in admin_client.get(address).text
    assert 'value="energy_kwh"' not in admin_client.get("/explore/").text
    [finding] = examine_energy(cluster)
    assert "AcctGatherEnergyType" in finding.fix
    assert not finding.needs_attention


def test_watts_that_are_taken_away_take_their_estimates_with_them(cluster):
    enter_watts(cluster, watts_per_core=10)
    store(cluster, run())
    assert kwh_by_job() == {1: 0.08}

    enter_watts(cluster, watts_per_core=None)

    assert kwh_by_job() == {1: None}


@pytest.mark.parametrize(
    ("cpu", "gib", "rules"),
    [
        (0.1, 500, ["waits_for_data"]),
        (0.002, 500, ["waits_for_data"]),
        (0.24, 500, ["serial"]),
        (0.1, 1, ["cpu_low"]),
        (0.1, None, ["cpu_low"]),
        (0.9, 500, []),
    ],
)
def test_idle_cores_are_put_down_to_files_only_where_much_was_moved(
    cluster, command, cpu, gib, rules
):
    store(cluster, run(cpu=cpu, read_bytes=gib and gib * GIB))

    [report] = json.loads(command("report", "1", "--format", "json"))

    assert [note["rule"] for note in report["notes"]] == rules
    assert ("waiting for files" in str(report["notes"])) == (rules == ["waits_for_data"])
