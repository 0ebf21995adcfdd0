"""Puts advice into a script's #$ lines, for Grid Engine."""

from jobs.sources.gridengine.values import OTHER_MEMORY_RESOURCES
from reports.advice.syntax.change import Change, size_in, whole_mib_each
from reports.cost.fixing.editing import Editor
from reports.cost.fixing.resources import qsub_options, remove_resource, resource, set_resource
from reports.cost.fixing.target import Resource, Target
from reports.cost.scripts.directives import GRID_ENGINE
from reports.display.formatting import clock


def rewrite(script: str, change: Change, target: Target) -> str:
    editor = Editor(script, GRID_ENGINE, qsub_options)
    advice = change.advice
    gpu_resource = change.cluster.read_options.gpu_resource
    if advice.queue:
        editor.set("-q", advice.queue, spelled="-q ")
    # Each site names its own parallel environments, so none can be added.
    if advice.cores and editor.named("-pe"):
        editor.set("-pe", advice.cores, spelled="")
    if advice.gpus == 0:
        remove_resource(editor, gpu_resource)
    elif advice.gpus:
        set_resource(editor, gpu_resource, advice.gpus)
    if Resource.MEMORY in target.missed_by(editor.script):
        _set_memory(editor, change)
    if advice.seconds:
        set_resource(editor, "h_rt", clock(advice.seconds))
    return editor.script


def _set_memory(editor: Editor, change: Change) -> None:
    """A script may give one size twice, to reserve it and to limit it. Both then change."""
    cluster = change.cluster
    known_names = cluster.read_options.memory_resources
    slots = 1 if cluster.memory_is_per_job else change.new.cores or 1
    # To Grid Engine a small g or m is a power of 1,000, so these stay capitals.
    size = size_in(whole_mib_each(change.new.memory_bytes or 0, slots), "G", "M")
    name = change.request_form or known_names[0]
    old_size = resource(editor, name)
    set_resource(editor, name, size)
    for other in (*known_names, *OTHER_MEMORY_RESOURCES):
        if old_size and resource(editor, other) == old_size:
            set_resource(editor, other, size)
