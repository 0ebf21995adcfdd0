"""A condition means what it says, on both databases, or is refused with its place."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.models import Cluster, Job, Queue
from reports.notes.conditions import ConditionError, compile_condition
from reports.notes.variables import VARIABLES
from tests.support.data import DAY, run, store
from tests.support.site import Site

RUNS = [
    run("1", cpu=0.5, name="Fit%"),
    run("2", cpu=None, peak_gib=None, qos="", gpus=None),
    run("3", gpus=2, cores=2**31, name="é"),
]


def matched(condition):
    """Return the ids of the runs that match, each of which is one digit."""
    jobs = Job.objects.filter(compile_condition(condition)).order_by("job_id")
    return "".join(job.job_id for job in jobs)


@pytest.mark.parametrize(
    ("condition", "jobs"),
    [
        ("cpu_efficiency < 0.6", "1"),
        ("not cpu_efficiency < 0.6", "3"),
        ("not (gpus > 0 or cpu_efficiency < 0.6)", ""),
        ("qos != 'high'", "13"),
        ("gpus not in (0, 1)", "3"),
        ("not known(gpus)", "2"),
        ("cores / gpus > 0", "3"),
        ("not cores / gpus > 0", ""),
        ("cores * cores * cores > 1e15", "3"),
        ("3 / 2 == 1.5 and -cores < -4", "3"),
        ("0.4 < cpu_efficiency <= 0.5 or gpu_job", "13"),
        ("'fit' in name or '_' in name or startswith(name, 'it')", ""),
        ("'%' in name and startswith(name, 'Fit')\n and cluster == 'alpha'", "1"),
        ('name == "\'; DROP TABLE jobs_job; --"', ""),
    ],
)
def test_conditions_mean_what_they_say_and_unknown_never_matches(cluster, condition, jobs):
    store(cluster, *RUNS)
    assert matched(condition) == jobs


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (
            "gpus > 0 and gpu_eficiency < 1",
            "At character 14: there is no variable gpu_eficiency. Did you mean gpu_efficiency?",
        ),
        ("gpus = 1", "Did you mean ==?"),
        ("state == FAILED", "Text needs quotes"),
        ("state in ('FAILED', 'Timed_out')", "Did you mean TIMEOUT?"),
        ("gpu_efficiency < 15", "so 15% is 0.15"),
        ("15 > cpu_efficiency", "so 15% is 0.15"),
        ("'FALIED' == state", "Did you mean FAILED?"),
        ("queue == ''", "blank text counts as unknown"),
        ("gpu_efficiency < 15%", "so 15% is 0.15"),
        ("ended AND started", "in lower case"),
        ("name > 3", "only numbers"),
        ("cores", "Compare it with something"),
        ("__import__('os').system('true')", "the only functions"),
        ("name.upper == 'A'", "not allowed"),
        ("9 ** 9 ** 9 > 1", "not allowed"),
        ("[x for x in name]", "not allowed"),
        ("cores > 1e999", "a number must be"),
        ("not " * 30 + "ended", "nested too deeply"),
        ("(" * 400 + "ended" + ")" * 400, "cannot be read"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_with_its_place(condition, message):
    with pytest.raises(ConditionError) as error:
        compile_condition(condition)
    assert message in str(error.value)


def test_a_run_in_a_pbs_execution_queue_has_the_limits_of_the_queue_it_was_sent_to(cluster):
    Queue.objects.create(cluster=cluster, name="normal", max_seconds=2 * DAY)
    store(cluster, run("1", queue="normal-exec"), run("2", queue="other-exec"))

    assert matched("queue_max_seconds == 2 * day") == "1"


def named(kind):
    return st.sampled_from([name for name, variable in VARIABLES.items() if variable.kind == kind])


NUMBERS = st.recursive(
    named("number") | st.sampled_from(["0", "1", "4", "0.1", "1e15", "1e-6", "GiB"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner)
        | inner.map("-{}".format)
    ),
    max_leaves=8,
)
TEXTS = named("text") | st.sampled_from(["'Fit%'", "'fit'", "'é'", "'%s'", "'normal'", "'\\\\'"])
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, NUMBERS, st.sampled_from(["<", "<=", "==", "!=", ">"]), NUMBERS)
    | st.builds("{} {} {}".format, TEXTS, st.sampled_from(["==", "!=", "in", "not in"]), TEXTS)
    | st.builds("startswith({}, {})".format, TEXTS, TEXTS)
    | st.sampled_from(list(VARIABLES)).map("known({})".format)
    | named("true or false"),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
        | inner.map("not {}".format)
    ),
    max_leaves=5,
)
TOKENS = [
    *"cores name ended ( ) [ ] , . < == in not and is if else lambda : 'a' f'{x}' b'a'".split(),
    *"1 1j None True ** @ ~ known __class__ ; \\ \0".split(" "),
]
JUMBLES = st.text(max_size=40) | st.lists(st.sampled_from(TOKENS), max_size=8).map(" ".join)


def test_any_text_is_refused_or_else_splits_the_runs_from_its_opposite(cluster):
    store(cluster, *RUNS)
    accepted = []

    @settings(max_examples=300)
    @given(CONDITIONS | JUMBLES)
    def check(condition):
        with suppress(ConditionError):
            matching = set(matched(condition))
            opposite = set(matched(f"not ({condition})"))
            assert not matching & opposite
            accepted.append(condition)

    check()

    assert len(accepted) > 50


def store_runs_and_match(conditions):
    store(Cluster.objects.create(name="alpha", timezone="UTC"), *RUNS)
    return {condition: matched(condition) for condition in conditions}


def test_sqlite_and_postgresql_agree(postgres, tmp_path):
    conditions = []

    @settings(max_examples=400)
    @given(CONDITIONS)
    def collect(condition):
        with suppress(ConditionError):
            compile_condition(condition)
            conditions.append(condition)

    collect()
    on_sqlite = Site(tmp_path)
    on_postgresql = Site(tmp_path, postgres.new_database())
    on_sqlite.run("migrate")
    on_postgresql.run("migrate")

    answers = on_sqlite.call(store_runs_and_match, conditions)

    assert on_postgresql.call(store_runs_and_match, conditions) == answers
    assert len(set(answers.values())) > 4
