from jobs.polling.registry import ClusterWork, register
from jobs.polling.session import Session
from reports.advice.footprints import prepare_footprints
from reports.display.formatting import counted
from reports.job.catalogue import prepare_catalogue
from reports.job.long_lists import prepare_long_lists
from reports.job.step_folds import prepare_step_folds
from reports.periods import DEFAULT_PRESET, Period, today


def prepare_lists(session: Session) -> str:
    period = Period.named(DEFAULT_PRESET, today([session.cluster]))
    prepare_catalogue(session.cluster)
    lists = prepare_long_lists(session.cluster, period)
    prepare_step_folds(session.cluster, period)
    prepare_footprints(session.cluster, period)
    return f"{counted(lists, 'long job list')} prepared"


register(
    ClusterWork(
        "lists",
        prepare_lists,
        interval_seconds=300,
        when_off="Long job lists are slower to open and search, and show totals only on request.",
    )
)
