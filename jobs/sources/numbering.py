"""Takes the numbering out of a name, so that the runs of a series can be seen to be alike."""

import re
from functools import lru_cache

# Such as the 70b of train_70b, which tells what is run and not which of a series this is.
MODEL_SIZE = re.compile(r"(?<![\d.])\d+(?:\.\d+)?[bBmM](?![A-Za-z\d])")
_RANDOM_ID = r"(?<![A-Za-z\d])(?=[a-f-]{0,40}\d)[\da-f]{8,}(?:-[\da-f]{4,}){0,4}(?![A-Za-z\d])"
# Looking at the first character spares most places the three dearer patterns.
_NUMBER = re.compile(rf"(?=[\da-f])(?:{_RANDOM_ID}|(?P<size>{MODEL_SIZE.pattern})|\d+)")
# CryoSPARC numbers its jobs in turn, whichever of its many programs each one runs.
_NUMBERED_PROGRAMS = re.compile(r"(?<![a-z])(cryosparc|cs)[_-]P\d+[_-]J\d+", re.IGNORECASE)


@lru_cache(maxsize=8192)
def without_numbering(name: str) -> str:
    if _NUMBERED_PROGRAMS.search(name):
        return name
    return _NUMBER.sub(lambda number: number["size"] or "#", name)
