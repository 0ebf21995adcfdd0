"""PBS and Grid Engine accounting logs, read as they grow."""

from dataclasses import replace
from pathlib import Path

from jobs.polling.session import Session
from jobs.sources.errors import SourceError
from jobs.sources.gridengine import GridEngineLog
from jobs.sources.logfiles import new_chunks
from jobs.sources.pbs import PbsLog
from jobs.sources.records import Refusal, Scheduler
from jobs.storing.loading import adopt_scheduler


def poll_log(session: Session) -> str:
    cluster = session.cluster
    try:
        for chunk in new_chunks(Path(cluster.log_path), session.poll.cursor.get("files", {})):
            options = replace(cluster.read_options, may_have_title=not chunk.lines_before)
            reader = GridEngineLog.recognise(chunk.text, options) or PbsLog.recognise(
                chunk.text, options
            )
            if reader is None and chunk.lines_before:
                # Nothing in the new lines is a record, which is for the log's own reader to report.
                reader = (PbsLog if cluster.scheduler == Scheduler.PBS else GridEngineLog)(
                    chunk.text, options
                )
            if reader:
                adopt_scheduler(cluster, reader)
                session.load(reader.read(cluster.zone), chunk.path.name, chunk.lines_before)
            else:
                cause = chunk.fault or "it is not a PBS or Grid Engine accounting log"
                session.load([Refusal(1, cause)], chunk.path.name)
            session.move_cursor(files=chunk.positions_after)
    except OSError as error:
        raise SourceError(f"the log cannot be read: {error}") from None
    if (
        session.poll.cursor.get("files")
        and not cluster.jobs.exists()
        and (session.poll.refused or session.counts.refused)
    ):
        raise SourceError(
            f"{cluster.log_path} holds no PBS or Grid Engine accounting log that can be read"
        )
    return str(session.counts)
