"""`make bench`: each figure beside the one that it is compared with, from the same run.

`python -m tests.benchmarks PART...` runs some parts only.
"""

import sys

from tests.benchmarks.big_site import big_site
from tests.benchmarks.loading import growth, ingest
from tests.benchmarks.measuring import say
from tests.benchmarks.pages import busy_month, heavy_user, one_id
from tests.benchmarks.preparing import preparing
from tests.benchmarks.questions import questions
from tests.benchmarks.readers import readers
from tests.benchmarks.slurm import slurm

PARTS = {
    part.__name__: part
    for part in (
        ingest,
        growth,
        busy_month,
        heavy_user,
        one_id,
        preparing,
        questions,
        big_site,
        readers,
        slurm,
    )
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        if name not in PARTS:
            sys.exit(f"There is no part called {name}. Choose from: {', '.join(PARTS)}")
        say(f"== {name}")
        PARTS[name]()
