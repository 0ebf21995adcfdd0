"""Keeps the list of programs, and has the stored runs follow a change in it."""

import tomllib
from functools import lru_cache
from pathlib import Path

from django.db import transaction

from jobs.figures.program import ProgramList, ProgramPatterns
from jobs.models import Cluster, Program
from jobs.models.programs import Renaming

SHIPPED_PROGRAMS = Path(__file__).parent.parent / "figures/programs.toml"


def program_list() -> ProgramList:
    # What the site wrote comes first, and so wins over what was shipped.
    programs = Program.objects.order_by("-is_edited", "name", "pk")
    return _compiled(
        tuple(map(ProgramPatterns._make, programs.values_list(*ProgramPatterns._fields)))
    )


@lru_cache(maxsize=1)
def _compiled(programs: tuple[ProgramPatterns, ...]) -> ProgramList:
    return ProgramList(programs)


def name_stored_runs_again() -> None:
    """Mark every run for the upkeep. Call it in the transaction that changes the programs."""
    for cluster in Cluster.objects.select_for_update(no_key=True):
        if cluster.jobs.exists():
            Renaming.objects.update_or_create(cluster=cluster, defaults={"after_job": 0})


@transaction.atomic
def update_shipped_programs() -> None:
    """Add the programs that are new to this site, and renew those that it has not edited."""
    stored = {program.shipped_as: program for program in Program.objects.exclude(shipped_as="")}
    has_changed = False
    for name, fields in tomllib.loads(SHIPPED_PROGRAMS.read_text(encoding="utf-8")).items():
        shipped = {"whole_names": "", "words": "", "is_general": False} | fields
        program = stored.get(name) or Program(name=name, shipped_as=name)
        is_current = all(getattr(program, field) == value for field, value in shipped.items())
        if program.is_edited or is_current:
            continue
        for field, value in shipped.items():
            setattr(program, field, value)
        program.save()
        has_changed = True
    if has_changed:
        name_stored_runs_again()
