"""Advice as lines to paste, in the syntax of the scheduler or the pipeline tool."""

from jobs.figures.pipeline_task import tool_of
from reports.advice.syntax.change import Change, Snippet
from reports.advice.syntax.pipelines import pipeline_config
from reports.advice.syntax.scripts import script_lines

__all__ = ["Change", "Snippet", "pipeline_config", "snippet_for"]


def snippet_for(change: Change) -> Snippet:
    tool = tool_of(change.workload)
    if tool:
        return pipeline_config(tool, [change])
    return script_lines(change)
