"""What people type into the search box: a job's id in any of its spellings, or its log's name."""

import re

from jobs.models import Cluster, Job, User
from reports.job.lookup import part_of, runs_named
from reports.waiting.priority import entries_named

# 123, 123_4, 123+1 or 123_[5-9], and on PBS 123[4] or 123[], each perhaps with the server's name.
_ID = re.compile(
    r"(?P<number>\d+) (?: (?P<part>[_+][\d\[\],%:-]+) | \[(?P<task>\d*)\] )? (?:\.[\w.-]+)?",
    re.VERBOSE,
)
# What a scheduler prints: "Submitted batch job 123", "Your job-array 123.1-9:1", "JobId=123"
_MENTIONED_ID = re.compile(r"\bjob(?:[ _]?id|-array| allocation)?[ =:#]+(\d{3}\S*)", re.IGNORECASE)
# These come along when an id is copied from a sentence.
_PUNCTUATION = "#.,:;!?()<>\"'`‘’“” "
# A page puts words in brackets after a workload's name: "align (Nextflow process)".
_WORDS_AFTER_NAME = re.compile(r"(?<=\S) \([^()]*\)$")
_LOG_NAMES = [
    # slurm-123.out, slurm-123_4.out, fit_123.err
    re.compile(r"(?:.*?[._-])??(?P<number>\d+)(?:_(?P<task>\d+))?\.(?:out|err|log)"),
    # fit.o123 on PBS and Grid Engine, and fit.o123.4 or fit.o123-4 for a task
    re.compile(r".+\.[oe](?P<number>\d+)(?:[.-](?P<task>\d+))?"),
]
_LOG_ENDINGS = (".out", ".err", ".log")
_MAX_FILE_NAME_CHARACTERS = 255
_MAX_NUMBERS_TRIED = 3


def job_id_in(text: str) -> str | None:
    """Return the id as the portal spells it, if the text is an id or names a job by one."""
    mention = _MENTIONED_ID.search(text)
    if mention:
        text = mention[1]
    text = text.strip(_PUNCTUATION)
    # `sbatch --parsable` prints 123;cluster, and Grid Engine an array as 123.1-9:1.
    match = _ID.fullmatch(re.split(r";|\.\d+-\d+:", text)[0])
    if match is None:
        return None
    if match["part"]:
        return match["number"] + match["part"]
    return _spelled(match)


def name_in(text: str) -> str:
    return _WORDS_AFTER_NAME.sub("", text)


def job_ids_of_log(text: str) -> list[str]:
    """Return the ids that a log's name may hold, the likeliest first."""
    name = text.rpartition("/")[2][-_MAX_FILE_NAME_CHARACTERS:]
    for pattern in _LOG_NAMES:
        match = pattern.fullmatch(name)
        if match:
            return [_spelled(match), *_long_numbers_in(name)]
    if name.endswith(_LOG_ENDINGS):
        return _long_numbers_in(name)
    return []


def _long_numbers_in(name: str) -> list[str]:
    """A site or a script may put the id anywhere in the name. Short numbers are seldom ids."""
    numbers = re.findall(r"\d{4,}", name)
    return sorted(numbers, key=len, reverse=True)[:_MAX_NUMBERS_TRIED]


def _spelled(match: re.Match[str]) -> str:
    if match["task"]:
        return f"{match['number']}_{match['task']}"
    return match["number"]


def clusters_with(viewer: User, job_id: str) -> list[Cluster]:
    """Return the clusters on which the viewer can see a job with this id, waiting or not."""
    return [
        cluster
        for cluster in viewer.access.clusters.values()
        if Job.objects.filter(runs_named(viewer, [cluster], job_id)).exists()
        or part_of(viewer, [cluster], job_id)
        or entries_named(viewer, [cluster], job_id)
    ]
