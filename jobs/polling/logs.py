"""PBS and Grid Engine accounting logs, read as they grow."""

from dataclasses import replace
from pathlib import Path

from jobs.models import Cluster
from jobs.polling.session import Session
from jobs.sources.detect import Reader
from jobs.sources.errors import SourceError
from jobs.sources.gridengine import GridEngineLog
from jobs.sources.logfiles import Chunk, log_files, new_chunks
from jobs.sources.pbs import PbsLog
from jobs.sources.records import Refusal, Scheduler
from jobs.storing.loading import reading


def poll_log(session: Session) -> str:
    cluster = session.cluster
    try:
        _follow_files(session, log_files(Path(cluster.log_path)))
    except OSError as error:
        raise SourceError(f"the log cannot be read: {error}") from None
    has_refused = session.poll.refused or session.counts.refused
    if has_refused and session.poll.cursor.get("files") and not cluster.jobs.exists():
        raise SourceError(
            f"{cluster.log_path} holds no PBS or Grid Engine accounting log that can be read"
        )
    return str(session.counts)


def _follow_files(session: Session, paths: list[Path]) -> None:
    """A file that cannot be opened fails the poll, but only after the others have been read."""
    known = session.poll.cursor.get("files", {})
    positions = {path.name: known[path.name] for path in paths if path.name in known}
    failure = None
    for path in paths:
        try:
            for chunk in new_chunks(path, known, is_newest=path == paths[-1], now=session.now):
                _load_chunk(session, chunk)
                positions[path.name] = chunk.position_after
                session.move_cursor(files=positions)
        except OSError as error:
            failure = error
    if failure:
        raise failure


def _load_chunk(session: Session, chunk: Chunk) -> None:
    if not chunk.fault and not chunk.text.size_bytes:
        return
    try:
        reader = _reader_of(chunk, session.cluster)
    except SourceError as error:
        session.load([Refusal(1, str(error))], chunk.path.name, chunk.lines_before)
        return
    with reading(session.cluster, reader) as records:
        session.load(records, chunk.path.name, chunk.lines_before)


def _reader_of(chunk: Chunk, cluster: Cluster) -> Reader:
    if chunk.fault:
        raise SourceError(chunk.fault)
    text = chunk.text
    options = replace(cluster.read_options, may_have_title=not chunk.lines_before)
    if reader := GridEngineLog.recognise(text, options) or PbsLog.recognise(text, options):
        return reader
    # No record is near the top of these lines, so the log's own reader must say what each lacks.
    if chunk.lines_before and cluster.scheduler == Scheduler.PBS:
        return PbsLog(text, options)
    if chunk.lines_before and cluster.scheduler == Scheduler.GRID_ENGINE:
        return GridEngineLog(text, options)
    raise SourceError("it is not a PBS or Grid Engine accounting log")
