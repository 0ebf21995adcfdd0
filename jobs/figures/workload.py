"""Which family of runs a run belongs to."""

import re
from functools import lru_cache

NEXTFLOW, SNAKEMAKE = "nextflow:", "snakemake:"
_SNAKEMAKE_RULE = re.compile(r"rule_(\w+?)(?:_wildcards_.*)?", re.DOTALL)
# With no (tag), only a name in capitals is taken for a process: nf-core_rnaseq is someone's head job.
_NEXTFLOW_PROCESS = re.compile(r"nf-(?:(\w[\w:]*?)[_ ]\(.*|([A-Z][A-Z\d_:]*))", re.DOTALL)
_NUMBERING = re.compile(r"\d+")


@lru_cache(maxsize=4096)
def workload_of(name: str, comment: str) -> str:
    """Name the family of runs that this one belongs to: a pipeline's step, or its name without the numbering."""
    if rule := _SNAKEMAKE_RULE.fullmatch(comment):
        return SNAKEMAKE + rule[1][:200]
    if process := _NEXTFLOW_PROCESS.fullmatch(name):
        return NEXTFLOW + (process[1] or process[2])[:200]
    return _NUMBERING.sub("#", name)[:200]
