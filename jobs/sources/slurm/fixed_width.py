"""Frames a listing of sacctmgr or sshare, which let the caller choose no delimiter.

They do pad or cut every value to a width in bytes. So in that layout a record can be found by
counting, whatever line breaks and bars its values hold.
"""

import re
import tempfile
from typing import IO

from jobs.sources.errors import SourceError

_RULER = re.compile(rb"-+( -+)* ?\n")


def delimited(listing: IO[bytes], width_bytes: int, delimiter: str) -> IO[bytes]:
    """Return the listing with `delimiter` after every value, as sacct would print it."""
    listing.seek(0)
    header = b""
    while not _RULER.fullmatch(line := listing.readline()):
        if not line:
            raise SourceError("a listing in columns of fixed width has no header")
        header = line
    column_starts = range(0, len(header) - 1, width_bytes + 1)
    framed = tempfile.SpooledTemporaryFile(max_size=2**20)  # noqa: SIM115
    record = header
    while record:
        if len(record) != len(header) or not record.endswith(b"\n"):
            raise SourceError("a listing does not keep to its columns of fixed width")
        for start in column_starts:
            framed.write(record[start : start + width_bytes].strip(b" ") + delimiter.encode())
        framed.write(b"\n")
        record = listing.read(len(header))
    return framed
