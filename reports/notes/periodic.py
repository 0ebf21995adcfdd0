from jobs.polling.registry import ClusterWork, register
from jobs.polling.session import Session
from reports.display.formatting import counted
from reports.notes.counts import prepare_note_counts
from reports.periods import DEFAULT_PRESET, Period, today


def count_notes(session: Session) -> str:
    period = Period.named(DEFAULT_PRESET, today([session.cluster]))
    notes = prepare_note_counts(session.cluster, period)
    return f"{counted(notes, 'note')} counted"


register(
    ClusterWork(
        "notes",
        count_notes,
        interval_seconds=300,
        when_off="A large group's commonest notes are counted on its latest runs only.",
    )
)
