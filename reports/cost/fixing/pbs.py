"""Puts advice into a script's #PBS lines, for OpenPBS, PBS Professional and Torque."""

from dataclasses import replace

from reports.advice.syntax.change import Change, size_in, whole_mib_each
from reports.advice.syntax.scripts import pbs_select
from reports.cost.fixing.editing import Editor, in_style_of
from reports.cost.fixing.resources import qsub_options, remove_resource, resource, set_resource
from reports.cost.fixing.target import Resource, Target
from reports.cost.scripts.directives import PBS
from reports.display.formatting import clock

_SIZES = {Resource.NODES, Resource.CORES, Resource.GPUS, Resource.MEMORY}
_MEMORY_FOR_EACH_CORE = ("pmem", "pvmem")
_MEMORY_RESOURCES = ("mem", "vmem", *_MEMORY_FOR_EACH_CORE)


def rewrite(script: str, change: Change, target: Target) -> str:
    editor = Editor(script, PBS, qsub_options)
    if change.advice.queue:
        editor.set("-q", change.advice.queue, spelled="-q ")
    select = resource(editor, "select")
    if select and _SIZES.intersection(target.missed_by(editor.script)):
        chunks = pbs_select(replace(change, request_form=select)).removeprefix("select=")
        set_resource(editor, "select", chunks)
        # PBS refuses a total beside the same resource in a chunk.
        for name in ("mem", "ncpus", "ngpus"):
            remove_resource(editor, name)
    elif not select:
        _set_processors(editor, change)
        if Resource.MEMORY in target.missed_by(editor.script):
            _set_memory(editor, change)
    if change.advice.seconds:
        set_resource(editor, "walltime", clock(change.advice.seconds))
    return editor.script


def _set_processors(editor: Editor, change: Change) -> None:
    advice = change.advice
    nodes = resource(editor, "nodes")
    if nodes:
        set_resource(editor, "nodes", _torque_nodes(nodes, change))
    totals = [name for name in ("ncpus", "procs") if resource(editor, name)]
    if not totals and not nodes:
        totals = ["ncpus"]
    if advice.cores:
        for name in totals:
            set_resource(editor, name, advice.cores)
    for name in ("ngpus", "gpus"):
        if advice.gpus == 0:
            remove_resource(editor, name)
        elif advice.gpus and resource(editor, name):
            set_resource(editor, name, advice.gpus)


def _torque_nodes(text: str, change: Change) -> str:
    """Change the counts in 2:ppn=8:gpus=1, and keep the rest, such as a node's features."""
    advice = change.advice
    first, *parts = text.split(":")
    nodes = int(first) if first.isdecimal() else 1
    has_cores_per_node = any(part.startswith("ppn=") for part in parts)
    if advice.cores and not has_cores_per_node and nodes == 1:
        parts.insert(0, "ppn=1")
    elif advice.cores and not has_cores_per_node:
        nodes = advice.cores
    elif advice.nodes or (advice.cores and advice.cores % nodes):
        nodes = change.new.nodes

    amounts = {"ppn": advice.cores, "gpus": advice.gpus}
    new_parts = [str(nodes) if first.isdecimal() else first]
    for part in parts:
        name = part.partition("=")[0]
        total = amounts.get(name)
        if total is None:
            new_parts.append(part)
        elif total:
            new_parts.append(f"{name}={total // nodes}")
    return ":".join(new_parts)


def _set_memory(editor: Editor, change: Change) -> None:
    """Of several limits on memory, the first of these is the request."""
    name = next((name for name in _MEMORY_RESOURCES if resource(editor, name)), "mem")
    size_bytes = change.new.memory_bytes or 0
    if name in _MEMORY_FOR_EACH_CORE:
        size_bytes = whole_mib_each(size_bytes, change.new.cores or 1)
    size = size_in(size_bytes, "gb", "mb")
    set_resource(editor, name, in_style_of(resource(editor, name), size))
