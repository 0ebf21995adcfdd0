"""Reads a large file in a second process, while this one stores what has been read so far."""

import multiprocessing
import pickle
import signal
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from jobs.sources.errors import SourceError
from jobs.sources.records import Record, Run, run_values


@dataclass
class _Parcel:
    # A record is pickled as soon as it is read, while it is still in the processor's cache.
    pickled_records: list[bytes] = field(default_factory=list)
    failure: SourceError | OSError | None = None
    is_last: bool = False


def read_ahead(records: Iterator[Record], parcel_size: int) -> Iterator[Record]:
    """Yield the same records. Whatever the reader notes in itself stays in the other process."""
    processes = multiprocessing.get_context("fork")
    receiver, sender = processes.Pipe(duplex=False)
    child = processes.Process(
        target=_send_records, args=(records, parcel_size, receiver, sender), daemon=True
    )
    child.start()
    sender.close()
    try:
        yield from _received_records(receiver)
    finally:
        child.kill()
        child.join()
        receiver.close()


def _received_records(receiver: Connection) -> Iterator[Record]:
    parcel = _Parcel()
    while not parcel.is_last:
        try:
            parcel = receiver.recv()
        except (EOFError, OSError):
            raise SourceError("the process that read it ended early; is memory short?") from None
        yield from map(_unpickled, parcel.pickled_records)
    if parcel.failure:
        raise parcel.failure


def _send_records(
    records: Iterator[Record], parcel_size: int, receiver: Connection, sender: Connection
) -> None:
    # These make this process end quietly when its parent is interrupted or killed.
    receiver.close()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)

    parcel = _Parcel()
    try:
        for record in records:
            parcel.pickled_records.append(_pickled(record))
            if len(parcel.pickled_records) == parcel_size:
                sender.send(parcel)
                parcel = _Parcel()
    except (SourceError, OSError) as error:
        parcel.failure = error
    parcel.is_last = True
    sender.send(parcel)


def _pickled(record: Record) -> bytes:
    # A run's values pass between processes several times as fast as the run itself.
    if isinstance(record, Run):
        return pickle.dumps(run_values(record))
    return pickle.dumps(record)


def _unpickled(data: bytes) -> Record:
    content: Record | tuple[Any, ...] = pickle.loads(data)
    if isinstance(content, tuple):
        return Run(*content)
    return content
