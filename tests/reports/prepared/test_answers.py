"""The one store of prepared answers: who is given one, and when it goes stale."""

import pytest
from django.core.management import call_command

from jobs.models import Revision, User
from jobs.storing.upkeep import catch_up
from reports.models.prepared import Preparation, PreparedAnswer
from reports.prepared.answers import Question
from reports.prepared.preparations import ALL_TIME, MAX_AGE_SECONDS
from tests.support.data import DAY, run, store

COUNT = Question("a count", int)
OPERATOR = User.operator()


def prepare(cluster, value, **about):
    with COUNT.preparing(cluster, ALL_TIME) as draft:
        draft.add(value, **about)


def found(cluster, viewer=OPERATOR, **about):
    answer = COUNT.answer(viewer, cluster, ALL_TIME, **about)
    return answer and answer.value


@pytest.fixture
def prepared(cluster):
    store(cluster, run("1"), run("2", user="ibis", account="bio"))
    prepare(cluster, 7)


@pytest.fixture
def reprice(cluster, command, tmp_path):
    def at_twice_the_rate():
        rates = tmp_path / "rates.csv"
        rates.write_text("queue,rate,cores_per_node,mem_gib_per_node\ncpu,2,48,192\n")
        command("rates", rates, "--cluster", cluster.name)
        catch_up(cluster)

    return at_twice_the_rate


@pytest.mark.parametrize(
    ("about", "readers"),
    [
        ({}, set()),
        ({"user": "wren"}, {"wren"}),
        ({"account": "astro"}, {"astro_lead"}),
        ({"user": "wren", "account": "astro"}, {"wren", "astro_lead"}),
    ],
)
def test_an_answer_goes_to_those_who_may_see_its_runs(prepared, cluster, command, about, readers):
    command("user", "wren")
    command("user", "ibis")
    command("user", "astro_lead", "--lead", "astro")
    command("user", "bio_lead", "--lead", "bio")
    command("user", "support", "--support")
    prepare(cluster, 8, **about)

    given = {user.username for user in User.objects.all() if found(cluster, user, **about)}

    assert given == readers | {"support"}


def test_new_runs_leave_an_answer_usable(prepared, cluster):
    store(cluster, run("3"))

    assert found(cluster) == 7


def test_an_answer_goes_stale_with_age(prepared, cluster, clock):
    clock.shift(MAX_AGE_SECONDS + 1)

    assert found(cluster) is None


def test_repricing_makes_an_answer_stale_until_it_is_prepared_again(prepared, cluster, reprice):
    reprice()
    assert found(cluster) is None

    prepare(cluster, 8)
    assert found(cluster) == 8


def test_a_rebuild_makes_an_answer_stale(prepared, cluster, command):
    command("cluster", cluster.name, "--rebuild")

    assert found(cluster) is None


def test_an_answer_is_stale_if_runs_were_repriced_while_it_was_made(prepared, cluster, reprice):
    with COUNT.preparing(cluster, ALL_TIME) as draft:
        draft.add(8)
        reprice()

    assert found(cluster) is None


def test_work_that_breaks_off_leaves_the_earlier_answer(prepared, cluster):
    def break_off():
        with COUNT.preparing(cluster, ALL_TIME) as draft:
            draft.add(8)
            draft.write()
            raise MemoryError

    with pytest.raises(MemoryError):
        break_off()

    assert found(cluster) == 7


def test_what_was_replaced_or_abandoned_is_deleted(prepared, cluster, clock):
    Preparation.objects.update(is_complete=False)
    clock.shift(2 * DAY)

    prepare(cluster, 8)
    prepare(cluster, 9)

    assert list(PreparedAnswer.objects.values_list("value_json", flat=True)) == ["9"]


def test_an_upgrade_deletes_what_was_prepared(prepared):
    call_command("migrate", verbosity=0)

    assert not PreparedAnswer.objects.exists()


def test_revisions_are_kept_for_as_long_as_an_answer_can_need_them(prepared, cluster, clock):
    clock.shift(MAX_AGE_SECONDS + 60)
    catch_up(cluster)
    assert Revision.objects.exists()

    clock.shift(DAY)
    catch_up(cluster)
    assert not Revision.objects.exists()
