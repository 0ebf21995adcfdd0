"""Sample runs of a Nextflow, a Snakemake and a Cromwell pipeline."""

from dataclasses import dataclass, replace
from random import Random
from uuid import UUID

from hpcportal.demo.cast import Fate, Habit
from hpcportal.demo.simulation import DAY, HOUR, SampleRun, one_run
from jobs.figures.pipeline_task import Tool


@dataclass(frozen=True)
class Pipeline:
    tool: Tool
    user: str
    folder: str
    samples: int
    # Each sample goes through these in turn.
    steps: list[Habit]
    # The first sample runs out of memory in this step, and is tried again with twice as much.
    outgrown_step: str = ""


# fmt: off
_TRIM = Habit(name="RNASEQ_TRIMGALORE", cores=12, node_memory_gib=72, limit_hours=16,
              hours=0.4, cpu_share=0.3, memory_share=0.03)
_STAR = Habit(name="RNASEQ_STAR_ALIGN", cores=12, node_memory_gib=72, limit_hours=16,
              hours=1.1, cpu_share=0.88, memory_share=0.45)
_QUANT = Habit(name="RNASEQ_SALMON_QUANT", cores=6, node_memory_gib=36, limit_hours=8,
               hours=0.5, cpu_share=0.6, memory_share=0.2)
_RNASEQ = Pipeline(Tool.NEXTFLOW, user="myna", folder="/scratch/myna/rnaseq", samples=24,
                   steps=[_TRIM, _STAR, _QUANT])
_SURVEY = Pipeline(
    Tool.SNAKEMAKE, user="wren", folder="/scratch/wren/sky-survey", samples=16,
    outgrown_step="fit_profiles",
    steps=[
        Habit(name="calibrate", cores=8, node_memory_gib=32, limit_hours=12,
              hours=0.9, cpu_share=0.12, memory_share=0.11),
        Habit(name="detect_sources", cores=16, node_memory_gib=64, limit_hours=12,
              hours=1.2, cpu_share=0.35, memory_share=0.3),
        Habit(name="fit_profiles", cores=4, node_memory_gib=8, limit_hours=2,
              hours=0.7, cpu_share=0.9, memory_share=0.8),
    ],
)
_VARIANTS = Pipeline(
    Tool.CROMWELL, user="raven", folder="/scratch/raven/cromwell-executions/variants", samples=10,
    steps=[
        Habit(name="MarkDuplicates", cores=4, node_memory_gib=32, limit_hours=12,
              hours=1.5, cpu_share=0.24, memory_share=0.3),
        Habit(name="HaplotypeCaller", cores=4, node_memory_gib=16, limit_hours=12,
              hours=3, cpu_share=0.45, memory_share=0.4),
    ],
)
# fmt: on

_, _TRIM_AFTER_CUT = _TRIM.cut_to(cores=4, node_memory_gib=3, limit_hours=2)
_RNASEQ_AFTER_CUT = replace(_RNASEQ, steps=[_TRIM_AFTER_CUT, _STAR, _QUANT])
# Each run, by how long ago it began. The latest is still going.
_RUNS_BY_AGE_SECONDS = {
    23 * DAY: _RNASEQ,
    16 * DAY: _SURVEY,
    9 * DAY: _RNASEQ,
    4 * DAY: _VARIANTS,
    2 * DAY: _RNASEQ_AFTER_CUT,
    16 * HOUR: _SURVEY,
    2 * HOUR: _RNASEQ_AFTER_CUT,
}


def pipeline_tasks(days: int, now: int, nodes: int, random: Random) -> list[SampleRun]:
    """Return the tasks that have been submitted so far, with their starts and nodes."""
    tasks = []
    for age_seconds, pipeline in _RUNS_BY_AGE_SECONDS.items():
        if age_seconds < days * DAY:
            run = _PipelineRun(pipeline, str(UUID(int=random.getrandbits(128))), nodes, random)
            for sample in range(1, pipeline.samples + 1):
                tasks.extend(run.tasks_of(sample, submit=now - age_seconds))
    return [task for task in tasks if task.submit < now]


@dataclass(frozen=True)
class _PipelineRun:
    pipeline: Pipeline
    run_id: str
    nodes: int
    random: Random

    def tasks_of(self, sample: int, submit: int) -> list[SampleRun]:
        tasks = []
        for step in self.pipeline.steps:
            for attempt in self._attempts(step, sample):
                task = one_run(attempt, submit, sample, self.random)
                task.start = submit + self.random.randint(30, 900)
                task.first_node = self.random.randint(1, self.nodes)
                self._name(task, step.name, sample)
                tasks.append(task)
                submit = task.end + 10
        return tasks

    def _attempts(self, step: Habit, sample: int) -> list[Habit]:
        step = replace(step, user=self.pipeline.user, fate=Fate.COMPLETED)
        if sample > 1 or step.name != self.pipeline.outgrown_step:
            return [step]
        killed = replace(step, hours=step.hours / 3, fate=Fate.OUT_OF_MEMORY)
        retried = replace(step, node_memory_gib=2 * step.node_memory_gib, memory_share=0.6)
        return [killed, retried]

    def _name(self, task: SampleRun, step: str, sample: int) -> None:
        """Name the task and its folder as the tool would."""
        folder = self.pipeline.folder
        if self.pipeline.tool is Tool.NEXTFLOW:
            digest = f"{self.random.getrandbits(128):032x}"
            task.name = f"nf-{step}_(sample_{sample})"
            task.work_dir = f"{folder}/work/{digest[:2]}/{digest[2:]}"
        elif self.pipeline.tool is Tool.SNAKEMAKE:
            task.name = self.run_id
            task.comment = f"rule_{step}_wildcards_field{sample}"
            task.work_dir = folder
        else:
            task.name = f"cromwell_{self.run_id[:8]}_{step}"
            task.work_dir = f"{folder}/{self.run_id}/call-{step}/shard-{sample}"
