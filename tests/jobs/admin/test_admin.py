from datetime import UTC, date, datetime

import pytest
from django.contrib.admin.models import LogEntry
from django.forms import MultiWidget

from jobs.models import Account, CapacityEvent, Cluster, Job, Queue, Rate
from jobs.storing import upkeep
from jobs.units import GIB
from tests.support.data import run, store

DUMP = "JobID|Cluster|State|Submit|Start|End\n1|alpha|COMPLETED|1739178000|1739178000|1739181600\n"


def path_of(row):
    return f"/admin/jobs/{row._meta.model_name}/{row.pk}/change/"


def values_shown(form):
    values = {}
    for field in form:
        widget = field.field.widget
        if isinstance(widget, MultiWidget):
            for number, part in enumerate(widget.decompress(field.value())):
                values[f"{field.html_name}_{number}"] = part
        else:
            values[field.html_name] = field.value()
    return {name: value for name, value in values.items() if value not in (None, False)}


@pytest.fixture
def edit(admin_client):
    """Open a row's page, change some fields, add some inline rows, and save."""

    def save(row, new_rows=(), **changes):
        page = admin_client.get(path_of(row))
        fields = values_shown(page.context["adminform"].form)
        for inline in page.context["inline_admin_formsets"]:
            formset = inline.formset
            count = len(formset.forms)
            for form in formset.forms:
                fields |= values_shown(form)
            its_rows = [row for row in new_rows if row.keys() <= formset.empty_form.fields.keys()]
            for number, new_row in enumerate(its_rows, start=count):
                typed = values_shown(formset.empty_form)
                typed |= {f"{formset.prefix}-__prefix__-{name}": new_row[name] for name in new_row}
                fields |= {name.replace("__prefix__", str(number)): typed[name] for name in typed}
            fields[f"{formset.prefix}-INITIAL_FORMS"] = count
            fields[f"{formset.prefix}-TOTAL_FORMS"] = count + len(its_rows)
        return admin_client.post(path_of(row), fields | changes, follow=True)

    return save


@pytest.fixture
def queue(cluster):
    """It has one run, of two hours at a billing of 44."""
    store(cluster, run(billing=44, gpus=2))
    return Queue.objects.get()


def test_the_preselected_rule_keeps_slurms_billing(queue, edit):
    page = edit(queue, new_rows=[{"rate": 2}])
    assert "The next poll will reprice 1 run." in page.text
    upkeep.catch_up(queue.cluster)
    assert Job.objects.get().charge_micro_su == 176_000_000


def test_watts_can_be_entered_for_a_queue_that_slurm_supplies(queue, edit):
    Cluster.objects.update(polls_slurm=True)
    assert "needs the watts per core too" in edit(queue, watts_per_gpu=300).text
    assert "reprice 1 run" in edit(queue, watts_per_core=10, watts_per_gpu=300).text
    upkeep.catch_up(queue.cluster)
    assert Job.objects.get().energy_joules == 640 * 7200


def test_carbon_is_entered_on_the_clusters_page(cluster, edit):
    store(cluster, run(node_list="n1", accounted_joules=3_600_000))
    edit(cluster, new_rows=[{"pue": 1.5, "carbon_grams_per_kwh": 200}])
    upkeep.catch_up(cluster)
    assert Job.objects.get().co2e_milligrams == 300_000


def test_no_repricing_is_promised_while_upkeep_is_off(queue, edit, command):
    command("cluster", "alpha", "--off", "upkeep")
    assert "The upkeep poll is off" in edit(queue, new_rows=[{"rate": 2}]).text


def test_a_preview_gives_the_charges_and_saves_nothing(queue, edit):
    page = edit(queue, new_rows=[{"rate": 2}], _preview="yes")
    assert "cpu, 1 run: from 88.00 SU to 176.00 SU." in page.text
    assert not Rate.objects.exists()
    assert not LogEntry.objects.exists()


@pytest.mark.parametrize(
    ("rate", "answer"),
    [(2, "from 88.00 SU to 176.00 SU"), (-1, "Rate: Ensure this value is greater")],
)
def test_a_preview_comes_as_a_panel_for_the_forms_own_page(queue, edit, admin_client, rate, answer):
    admin_client.defaults["HTTP_HX_REQUEST"] = "true"
    panel = edit(queue, new_rows=[{"rate": rate}], _preview="yes").text
    assert answer in panel
    assert "<form" not in panel
    assert not Rate.objects.exists()


def test_a_preview_can_be_saved(queue, edit, admin_client):
    page = edit(queue, new_rows=[{"rate": 2}], _preview="yes")
    admin_client.post(path_of(queue), dict(page.context["posted"]))
    assert Rate.objects.get().rate == 2


def test_a_rate_takes_its_queues_node_size(queue, edit):
    size = {"cores_per_node": 48, "memory_per_node_bytes": "96 GiB"}
    edit(queue, new_rows=[{"rate": 1, "rule": "larger_share"}], **size)
    upkeep.catch_up(queue.cluster)
    assert Job.objects.get().charge_micro_su == 16_000_000


@pytest.mark.parametrize(
    ("day", "problem"),
    [
        ("", "Only one row can have a blank date"),
        ("2026-01-01", "Two rows start on the same day"),
        ("01/12/2026", "Enter a valid date"),
        ("0001-01-01", "from 1980 to 2100"),
    ],
)
def test_a_second_rate_needs_a_day_of_its_own(queue, edit, day, problem):
    Rate.objects.create(queue=queue, rule="cores", rate=1)
    Rate.objects.create(queue=queue, rule="cores", rate=2, valid_from=date(2026, 1, 1))
    assert problem in edit(queue, new_rows=[{"rate": 3, "valid_from": day}]).text


def test_a_second_price_needs_a_day(cluster, edit):
    page = edit(cluster, new_rows=[{"per_service_unit": 1}, {"per_service_unit": 2}])
    assert "Only one row can have a blank date" in page.text


def test_the_history_names_who_changed_a_price_and_how(cluster, edit):
    edit(cluster, new_rows=[{"per_service_unit": "0.02", "currency": "$"}])
    entry = LogEntry.objects.get(change_message="Price from the beginning: was not set, now $0.02.")
    assert entry.user.username == "admin"


def test_a_currency_begins_with_a_month(queue, edit):
    euro = {"per_service_unit": "0.02", "currency": "EUR"}
    yen = {"per_service_unit": "3", "currency": "JPY"}
    page = edit(queue.cluster, new_rows=[euro, yen | {"valid_from": "2026-12-15"}])
    assert "only on the first day of a month" in page.text

    edit(queue.cluster, new_rows=[euro, yen | {"valid_from": "2026-12-01"}])
    upkeep.catch_up(queue.cluster)
    assert Cluster.objects.get().price_history.at(Job.objects.get().start) == (0.02, "EUR")


def test_a_larger_share_rate_needs_a_node_size(queue, edit):
    page = edit(queue, new_rows=[{"rate": 1, "rule": "larger_share"}])
    assert "This rule needs a node&#x27;s cores and memory" in page.text
    assert not Rate.objects.exists()


def test_a_new_queues_rate_takes_the_size_typed_beside_it(cluster, admin_client):
    fields = {"cluster": cluster.pk, "name": "big", "cores_per_node": 48}
    rate = {"rates-0-rule": "larger_share", "rates-0-rate": 1}
    fields |= rate | {"rates-TOTAL_FORMS": 1, "rates-INITIAL_FORMS": 0}
    assert "This rule needs" in admin_client.post("/admin/jobs/queue/add/", fields).text
    admin_client.post("/admin/jobs/queue/add/", fields | {"memory_per_node_bytes": "96 GiB"})
    assert Rate.objects.get().mem_gib_per_node == 96


@pytest.mark.parametrize("weights", [{}, {"cpu": 1, "mem": 1 / 3}])
def test_saving_a_queue_unchanged_records_no_change(queue, edit, weights):
    Queue.objects.update(billing_weights=weights, memory_per_node_bytes=GIB, max_seconds=90)
    edit(queue)
    assert LogEntry.objects.get().get_change_message() == "No fields changed."


def test_billing_weights_are_typed_as_in_slurm_conf(queue, edit):
    edit(queue, billing_weights="CPU=1, Mem=0.25G,GRES/gpu=20")
    assert Queue.objects.get().billing_weights == {"cpu": 1, "mem": 0.25 / 1024, "gres/gpu": 20}


@pytest.mark.parametrize(
    ("field", "typed", "value"),
    [
        ("memory_per_node_bytes", "192G", 192 * GIB),
        ("memory_per_node_bytes", "1.5 TiB", 1536 * GIB),
        ("memory_per_node_bytes", str(GIB), GIB),
        ("max_seconds", "48:00", 48 * 3600),
        ("max_seconds", "2-00:30:00", 48 * 3600 + 1800),
    ],
)
def test_sizes_and_times_are_typed_with_units(queue, edit, field, typed, value):
    edit(queue, **{field: typed})
    assert getattr(Queue.objects.get(), field) == value


@pytest.mark.parametrize(
    ("field", "typed", "problem"),
    [
        ("memory_per_node_bytes", "192", "with its unit"),
        ("memory_per_node_bytes", "99999999999T", "with its unit"),
        ("max_seconds", "48", "Give hours and minutes"),
        ("billing_weights", "gpu=20", "is not a weight"),
    ],
)
def test_an_unclear_amount_is_refused(queue, edit, field, typed, problem):
    assert problem in edit(queue, **{field: typed}).text


def test_what_slurm_supplies_cannot_be_edited(queue, edit):
    Cluster.objects.update(polls_slurm=True)
    supplied = {"billing_weights": {"mem": 1 / 3}, "memory_per_node_bytes": GIB, "max_seconds": 90}
    Queue.objects.update(**supplied)
    edit(queue, new_rows=[{"rate": 2}], billing_weights="cpu=9", memory_per_node_bytes="2G")
    assert Queue.objects.values(*supplied).get() == supplied
    assert Rate.objects.get().rate == 2


def test_a_file_loads_into_its_cluster_after_a_renaming(cluster, edit, command, tmp_path):
    dump = tmp_path / "jobs.txt"
    dump.write_text(DUMP)
    command("ingest", dump)
    edit(cluster, name="beta")
    assert command("ingest", dump).startswith("0 new")
    assert Cluster.objects.get().name == "beta"


def test_the_command_does_not_undo_a_renaming(cluster, edit, command):
    edit(cluster, name="beta")
    assert command("cluster", "alpha", "--currency", "EUR").startswith("beta ")


def test_a_link_outlasts_a_renaming(queue, edit, admin_client):
    link = Job.objects.get().get_absolute_url()
    edit(queue.cluster, name="beta")
    assert admin_client.get(link).status_code == 200


def test_a_cluster_is_removed_with_all_it_holds_and_nothing_else(queue, admin_client, command):
    command("statement", "2026-10", "--close")
    other = Cluster.objects.create(name="beta", timezone="UTC")
    store(other, run())
    path = f"/admin/jobs/cluster/{queue.cluster_id}/delete/"
    assert "with all its runs (1)" in admin_client.get(path).text
    admin_client.post(path, {"post": "yes"})
    assert [job.cluster for job in Job.objects.all()] == [other]


@pytest.mark.parametrize(
    ("parent", "problem"),
    [("sceince", "has no account"), ("astro", "below itself"), ("moons", "below itself")],
)
def test_an_accounts_parent_must_exist_and_make_no_loop(queue, edit, parent, problem):
    Account.objects.create(cluster=queue.cluster, name="moons", parent="astro")
    assert problem in edit(Account.objects.get(name="astro"), parent=parent).text


@pytest.fixture
def event(db):
    cluster = Cluster.objects.create(name="alpha", timezone="Europe/Berlin")
    start = datetime(2026, 7, 1, 10, tzinfo=UTC)
    return CapacityEvent.objects.create(cluster=cluster, start=start, cores=64, memory_mib=2048)


def saved(event, edit, **changes):
    page = edit(event, **{"gpus": 0, "nodes": 0, "billing": 0} | changes)
    event.refresh_from_db()
    return page


def test_an_events_times_are_typed_in_the_clusters_zone(event, edit):
    saved(event, edit, end_0="2026-12-01", end_1="09:00")
    assert event.end == datetime(2026, 12, 1, 8, tzinfo=UTC)


def test_saving_an_event_again_moves_nothing(event, edit):
    page = saved(event, edit, cores=128)
    assert (event.cores, event.memory_mib) == (128, 2048)
    assert "2026-07-01 12:00 CEST" in page.text


def test_an_event_cannot_end_before_it_starts(event, edit):
    page = saved(event, edit, end_0="2026-07-01", end_1="11:00")
    assert "It must end after it starts." in page.text


def test_an_event_from_the_scheduler_is_shown_in_the_clusters_zone(event, admin_client):
    CapacityEvent.objects.update(from_scheduler=True)
    assert "2026-07-01 12:00 CEST" in admin_client.get(path_of(event)).text
