"""Pipelines' tasks, for tests."""

from tests.support.data import DAY, HOUR, NOW, run

RUN_ID = "e4d76cbe-e9fa-4905-ae3d-bf2cac530b6d"
BEGUN = NOW - DAY


def task(number, process="ALIGN", work="/scratch/rna/work", start=BEGUN, tag=None, **fields):
    """A job of Nextflow's. It runs for two hours."""
    fields.setdefault("name", f"nf-{process}_({tag or number})")
    fields.setdefault("job_id", str(number))
    return run(work_dir=f"{work}/ab/{number:030x}", start=start, **fields)


def rule(number, tag=None, request_form="mem", start=BEGUN, **fields):
    """A job of Snakemake's."""
    comment = f"rule_align_wildcards_{tag or number}"
    named = {"name": RUN_ID, "comment": comment, "request_form": request_form}
    return run(str(number), start=start, **named | fields)


def attempts(make, first_id, tag, *fields_of_each):
    """The jobs of one task, each submitted after the one before has ended."""
    return [
        make(first_id + n, tag=tag, **{"start": BEGUN + 3 * n * HOUR} | fields)
        for n, fields in enumerate(fields_of_each)
    ]


def killed_at(gib):
    return {"state": "OUT_OF_MEMORY", "gib": gib, "peak_gib": gib}


def page_of(client, row):
    return client.get(f"/pipelines/{row['cluster']}/{row['pipeline']}/")
