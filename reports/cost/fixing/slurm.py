"""Puts advice into a script's #SBATCH lines, in the forms that the script already uses."""

import re
from collections import deque
from dataclasses import replace

from jobs.sources.slurm.sbatch_options import Options, take_option
from jobs.sources.slurm.submit_line import EXCLUSIVE_FORM
from reports.advice.engine.layout import CoreForm
from reports.advice.sample import Sample
from reports.advice.syntax.change import Change, size_in, whole_mib_each
from reports.advice.syntax.scripts import slurm_time
from reports.cost.fixing.editing import Editor, Option, Text, in_style_of
from reports.cost.fixing.target import Resource, Target
from reports.cost.requests import JobRequest
from reports.cost.scripts.directives import SBATCH

_TASKS_PER_NODE = ("ntasks-per-node", "tasks-per-node")
_MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")
_GPU_COUNTS = ("gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket")
# sbatch refuses these in a job without GPUs.
_NEED_GPUS = ("cpus-per-gpu", "mem-per-gpu", "ntasks-per-gpu", "gpu-bind", "gpu-freq")
_GPU_ENTRY = re.compile(r"(?P<resource>(gres[:/])?gpu)([:=].*)?")
_CPU_ENTRY = re.compile(r"(?P<resource>cpu[:=])\d+")
_STARTS_RANKS = re.compile(r"^[^#\n]*\b(mpirun|mpiexec)\b", re.MULTILINE)


def sample_with_forms(sample: Sample, script: str, written: JobRequest) -> Sample:
    """Tell the advice what accounting cannot: how the script asks for its cores."""
    if written.whole_nodes:
        sample = as_exclusive(sample)
    if sample.tasks_requested or sample.cores_per_task:
        return sample
    if _has_a_task_for_each_core(script, written):
        return replace(sample, tasks_requested=sample.cores_requested or sample.cores)
    return replace(sample, tasks_requested=_tasks_of(written, written.nodes or 1))


def as_exclusive(sample: Sample) -> Sample:
    return replace(sample, request_form=f"{sample.request_form} {EXCLUSIVE_FORM}")


def _has_a_task_for_each_core(script: str, written: JobRequest) -> bool:
    if written.cores_per_gpu or (written.cores_per_task or 1) > 1:
        return False
    if (written.tasks or written.tasks_per_node or 1) > 1:
        return True
    return not written.cores_per_task and bool(_STARTS_RANKS.search(script))


def _tasks_of(written: JobRequest, nodes: int) -> int:
    return written.stated_tasks or nodes * (written.tasks_per_node or 1)


def _sbatch_options(words: list[Text]) -> list[Option]:
    options = []
    waiting = deque(word.text for word in words)
    while waiting:
        first = len(words) - len(waiting)
        taken = Options()
        name = take_option(waiting, taken)
        own_words = words[first : len(words) - len(waiting)]
        # A switch such as the v of -vN2 leaves its word to the next option.
        if own_words:
            last = own_words[-1]
            value = last.after(len(last.text) - len(taken.values[name]))
            options.append(Option(name, value, own_words))
    return options


def rewrite(script: str, change: Change, target: Target) -> str:
    return _Rewriting(script, change, target).rewritten()


class _Rewriting:
    def __init__(self, script: str, change: Change, target: Target) -> None:
        self.editor = Editor(script, SBATCH, _sbatch_options)
        self.change = change
        self.new = change.new
        self.target = target
        self.has_a_task_for_each_core = _has_a_task_for_each_core(script, self.written)

    @property
    def written(self) -> JobRequest:
        return self.target.read(self.editor.script)

    def rewritten(self) -> str:
        """Cores may follow from the GPUs, and memory from the cores, so the order matters."""
        change = self.change
        if change.advice.queue:
            self._set("partition", change.advice.queue)
        if self.new.qos and self.new.qos != change.old.qos:
            self._set("qos", self.new.qos)
        if change.drops_exclusive:
            self.editor.remove("exclusive")
        if change.advice.nodes:
            self._set_nodes()
        if change.advice.gpus == 0:
            self._remove_gpus()
        elif change.advice.gpu_type or self._misses(Resource.GPUS):
            self._set_gpus()
        if self._misses(Resource.CORES):
            self._set_cores()
        if self._misses(Resource.MEMORY):
            self._set_memory()
        if change.advice.seconds:
            self._set("time", slurm_time(change.advice.seconds))
        return self.editor.script

    def _misses(self, resource: Resource) -> bool:
        return resource in self.target.missed_by(self.editor.script)

    def _set(self, name: str, value: object) -> None:
        self.editor.set(name, value, spelled=f"--{name}=")

    def _set_nodes(self) -> None:
        """Each node keeps its tasks."""
        written = self.written
        self._set("nodes", self.new.nodes)
        if written.tasks:
            self._set("ntasks", max(written.tasks * self.new.nodes // self.change.old.nodes, 1))
        if written.named_nodes > self.new.nodes:
            self.editor.remove("nodelist")

    def _remove_gpus(self) -> None:
        tasks = self.written.stated_tasks
        self.editor.remove(*_GPU_COUNTS, *_NEED_GPUS)
        self._remove_gpu_entries("gres")
        self._remove_gpu_entries("tres-per-task")
        if not self.editor.named("gres"):
            self.editor.remove("gres-flags")
        if tasks and not self.written.stated_tasks:
            self._set("ntasks", tasks)

    def _remove_gpu_entries(self, name: str) -> None:
        self.editor.change_entries(name, lambda entry: "" if _GPU_ENTRY.fullmatch(entry) else entry)

    def _set_gpus(self) -> None:
        written = self.written
        model = self.change.advice.gpu_type or written.gpu_type

        def spelled(count: int) -> str:
            return f"{model}:{count}" if model else str(count)

        def in_gres(entry: str) -> str:
            gpu = _GPU_ENTRY.fullmatch(entry)
            return f"{gpu['resource']}:{spelled(per_node)}" if gpu else entry

        per_node = self.new.gpus // self.new.nodes
        per_task, left_over = divmod(self.new.gpus, _tasks_of(written, self.new.nodes))
        if self.editor.named("gpus"):
            self._set("gpus", spelled(self.new.gpus))
        if self.editor.named("gpus-per-node"):
            self._set("gpus-per-node", spelled(per_node))
        self.editor.change_entries("gres", in_gres)
        if written.gpus_per_task and (written.tasks or not written.gpus):
            self._remove_gpu_entries("tres-per-task")
            if left_over:
                self.editor.remove("gpus-per-task")
            else:
                self._set("gpus-per-task", spelled(per_task))
        if not self.written.uses_gpus:
            self._set("gres", f"gpu:{spelled(per_node)}")

    def _set_cores(self) -> None:
        layout = self.change.layout
        cores = (self.new.cores or 1) // layout.threads_per_requested_core
        written = self.written
        if (written.fewest_cores_per_node or 0) > cores // self.new.nodes:
            self._set("mincpus", cores // self.new.nodes)
        if written.cores_per_gpu and self.new.gpus and cores % self.new.gpus == 0:
            self._set("cpus-per-gpu", cores // self.new.gpus)
            return
        self.editor.remove("cpus-per-gpu")

        tasks = _tasks_of(written, self.new.nodes)
        # More tasks would each start the program again, unless they are its ranks.
        adds_ranks = layout.form is not CoreForm.THREADS or tasks == 1
        if self.has_a_task_for_each_core and (cores <= tasks or (adds_ranks and not self.new.gpus)):
            self._set_tasks(cores)
            return
        if cores % tasks:
            tasks = layout.tasks
            self._set_tasks(tasks)
        self._set_cores_per_task(max(cores // tasks, 1))

    def _set_tasks(self, tasks: int) -> None:
        per_node, left_over = divmod(tasks, self.new.nodes)
        if left_over:
            self.editor.remove(*_TASKS_PER_NODE)
        for name in _TASKS_PER_NODE:
            if self.editor.named(name):
                self._set(name, per_node)
        if self.editor.named("ntasks") or not self.editor.named(*_TASKS_PER_NODE):
            self._set("ntasks", tasks)

    def _set_cores_per_task(self, cores: int) -> None:
        def in_tres(entry: str) -> str:
            cpu = _CPU_ENTRY.fullmatch(entry)
            return f"{cpu['resource']}{cores}" if cpu else entry

        self.editor.change_entries("tres-per-task", in_tres)
        if self.editor.named("cpus-per-task") or self.written.cores_per_task != cores:
            self._set("cpus-per-task", cores)

    def _set_memory(self) -> None:
        new = self.new
        if not (new.memory_bytes and new.node_memory_bytes):
            return
        written = self.written
        name = "mem"
        size_bytes = new.node_memory_bytes
        # Accounting may not record GPUs.
        gpus = new.gpus or written.gpus or (written.gpus_per_node or 0) * new.nodes
        if written.memory_per_gpu_bytes and gpus:
            name = "mem-per-gpu"
            size_bytes = whole_mib_each(new.memory_bytes, gpus)
        elif new.cores and (written.memory_per_core_bytes or self._needs_memory_per_core(written)):
            name = "mem-per-cpu"
            threads = self.change.layout.threads_per_requested_core
            cores = new.cores // threads if written.one_thread_per_core else new.cores
            size_bytes = whole_mib_each(new.memory_bytes, cores)
        self.editor.remove(*(other for other in _MEMORY_OPTIONS if other != name))
        self._set(name, in_style_of(self.editor.value(name), size_in(size_bytes, "G", "M")))

    def _needs_memory_per_core(self, written: JobRequest) -> bool:
        """Where Slurm places the tasks, a node that is given more of them needs more memory."""
        if self.new.nodes == 1 or self.change.knows_each_nodes_memory or written.tasks_per_node:
            return False
        return _tasks_of(written, self.new.nodes) > self.new.nodes
