"""What a workload is called on a page."""

from jobs.figures.pipeline_task import Tool, step_of, tool_of

_STEP_WORDS = {
    Tool.NEXTFLOW: "Nextflow process",
    Tool.SNAKEMAKE: "Snakemake rule",
    Tool.CROMWELL: "Cromwell call",
}


def label_of(workload: str) -> str:
    tool = tool_of(workload)
    if tool is None:
        return workload.replace("#", "*") or "Unnamed jobs"
    step = step_of(workload)
    if not step:
        return f"{tool.title()} tasks"
    return f"{step} ({_STEP_WORDS[tool]})"
