"""Finds the workloads that a script may have run as, from its job's name and where it lies."""

import posixpath
from dataclasses import dataclass
from enum import IntEnum

from django.db.models import Q

from jobs.figures.workload import Origin, says_nothing, script_workload
from jobs.models import Cluster, Job, User
from jobs.sources.numbering import without_numbering
from reports.advice.assessment import Assessment
from reports.advice.workloads import assessments_of_name
from reports.cost.requests import JobRequest

# A script that is given another name for each sample has a workload for each.
_MOST_NAMES = 10


@dataclass(frozen=True)
class Place:
    """Where a script lies on the login node. All are blank for one that was pasted."""

    path: str = ""
    # The same file, with its links followed.
    real_path: str = ""
    # Where the person is.
    folder: str = ""

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.path)


@dataclass(frozen=True)
class Candidate:
    assessment: Assessment
    # The path of the script that ran, where that is not known to be this one.
    ran_as: str = ""


class _Likeness(IntEnum):
    ANOTHER_SCRIPT = 0
    ELSEWHERE = 1
    PLACE_NOT_RECORDED = 2
    THIS_SCRIPT = 3


def candidates_for(
    viewer: User, cluster: Cluster, written: JobRequest, place: Place
) -> list[Candidate]:
    """Return the viewer's own workloads that are likest the script, the latest first."""
    job_name = written.name or place.file_name
    if not job_name:
        return []
    name = script_workload(job_name)
    may_be_it = Q(workload=name)
    if place.file_name:
        # The command line may have given the job another name.
        may_be_it |= Q(script=place.file_name) | Q(script__endswith=f"/{place.file_name}")
    runs = Job.objects.owned_by(viewer).filter(may_be_it, cluster=cluster, pipeline_key="")
    kinds_of_run = runs.values_list("user", "workload", *Origin._fields, "work_dir", "script")

    found: dict[_Likeness, dict[tuple[str, str], dict[Origin, str]]] = {}
    for user, workload, folder_key, command_key, work_dir, script in kinds_of_run.distinct():
        likeness = _likeness(work_dir, script, written, place)
        is_told_by_name = workload == name and not says_nothing(job_name)
        if likeness is _Likeness.ANOTHER_SCRIPT:
            continue
        if likeness is _Likeness.PLACE_NOT_RECORDED and workload != name:
            continue
        if likeness is _Likeness.ELSEWHERE and not is_told_by_name:
            continue
        ran_as = ""
        if likeness is _Likeness.ELSEWHERE:
            ran_as = posixpath.normpath(posixpath.join(work_dir, script or place.file_name))
        origins = found.setdefault(likeness, {}).setdefault((user, workload), {})
        origins[Origin(folder_key, command_key)] = ran_as
    if not found:
        return []

    candidates = []
    for (user, workload), origins in sorted(found[max(found)].items())[:_MOST_NAMES]:
        for assessment in assessments_of_name(viewer, cluster, user, workload):
            own = sorted({group.origin for group in assessment.history.evidence} & origins.keys())
            if own:
                candidates.append(Candidate(assessment, ran_as=origins[own[0]]))
    return sorted(candidates, key=_last_submit, reverse=True)


def _last_submit(candidate: Candidate) -> int:
    return max(group.last_submit for group in candidate.assessment.history.groups)


def _likeness(work_dir: str, script: str, written: JobRequest, place: Place) -> _Likeness:
    """Numbering is left out, as it is when runs are gathered into workloads."""
    if not place.path:
        return _Likeness.PLACE_NOT_RECORDED
    paths = [place.path, place.real_path or place.path]
    if script and not _is_among(posixpath.basename(script), list(map(posixpath.basename, paths))):
        return _Likeness.ANOTHER_SCRIPT
    if script and _is_among(posixpath.join(work_dir, script), paths):
        return _Likeness.THIS_SCRIPT
    if not work_dir and not script.startswith("/"):
        return _Likeness.PLACE_NOT_RECORDED

    # A script's path tells more than its job's folder, unless the job moved to another.
    folders = []
    if not script:
        folders = [place.folder, *map(posixpath.dirname, paths)]
    if written.work_dir:
        folders.append(posixpath.join(place.folder, written.work_dir))
    if _is_among(work_dir, folders):
        return _Likeness.THIS_SCRIPT
    return _Likeness.ELSEWHERE


def _is_among(path: str, paths: list[str]) -> bool:
    plain_paths = [without_numbering(posixpath.normpath(each)) for each in (path, *paths)]
    return plain_paths[0] in plain_paths[1:]
