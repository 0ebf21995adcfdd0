from jobs.polling.registry import ClusterWork, register
from jobs.polling.session import Session
from reports.display.formatting import counted


def prepare_forecasts(session: Session) -> str:
    # Every command reads this module, and only this work needs numpy.
    from reports.waiting.forecast.preparing import prepare

    forecasts = prepare(session.cluster, session.now)
    return f"{counted(forecasts, 'waiting job')} forecast"


register(
    ClusterWork(
        "forecasts",
        prepare_forecasts,
        interval_seconds=120,
        when_off="Waiting jobs get no forecast of their start.",
    )
)
