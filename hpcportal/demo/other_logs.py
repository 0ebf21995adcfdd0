"""Sample runs as PBS and Grid Engine would log them."""

from datetime import datetime
from zoneinfo import ZoneInfo

from hpcportal.demo.cast import ACCOUNT_OF, Fate
from hpcportal.demo.simulation import HOUR, SampleRun
from reports.display.formatting import clock

_PBS_EXIT_STATUSES = {
    Fate.COMPLETED: 0,
    Fate.TIMEOUT: -29,
    Fate.OUT_OF_MEMORY: -27,
    Fate.CANCELLED: 271,
}
# Each is Grid Engine's "failed" code and the exit status.
_GRID_ENGINE_ENDINGS = {
    Fate.COMPLETED: "0:0",
    Fate.TIMEOUT: "37:137",
    Fate.OUT_OF_MEMORY: "37:137",
    Fate.CANCELLED: "100:137",
}
_RUSAGE_FIELDS = 17


def pbs_line(run: SampleRun, zone: ZoneInfo) -> str:
    habit = run.habit
    attributes = {
        "user": habit.user,
        "project": ACCOUNT_OF[habit.user],
        "jobname": run.name,
        "queue": "normal-exec",
        "ctime": run.submit,
        "etime": run.submit,
        "start": run.start,
        "exec_host": f"{run.node_names[0]}/0*{habit.cores}",
        "Resource_List.ncpus": habit.cores,
        "Resource_List.mem": f"{habit.node_memory_gib}gb",
        "Resource_List.walltime": clock(habit.limit_hours * HOUR),
        "end": run.end,
        "Exit_status": _PBS_EXIT_STATUSES.get(run.fate, 1),
        "resources_used.cput": clock(run.cpu_seconds),
        "resources_used.mem": f"{run.peak_bytes // 1024}kb",
        "resources_used.walltime": clock(run.seconds),
        "run_count": 1,
    }
    pairs = " ".join(f"{name}={value}" for name, value in attributes.items())
    logged_at = datetime.fromtimestamp(run.end, zone)
    return f"{logged_at:%m/%d/%Y %H:%M:%S};E;{run.number}.birch;{pairs}"


def grid_engine_line(run: SampleRun) -> str:
    habit = run.habit
    account = ACCOUNT_OF[habit.user]
    is_short = habit.limit_hours <= 3
    slot_mib = habit.node_memory_gib * 1024 // habit.cores
    limit_seconds = int(habit.limit_hours * HOUR)
    fields = {
        "qname": "short.q" if is_short else "long.q",
        "hostname": run.node_names[0],
        "group": account,
        "owner": habit.user,
        "job_name": run.name,
        "job_number": run.number,
        "account": "sge",
        "priority": 10 if is_short else 0,
        "submission_time": run.submit,
        "start_time": run.start,
        "end_time": run.end,
        "failed and exit_status": _GRID_ENGINE_ENDINGS.get(run.fate, "0:1"),
        "ru_wallclock": run.seconds,
        "rusage": ":".join(["0"] * _RUSAGE_FIELDS),
        "project": account,
        "department": "defaultdepartment",
        "granted_pe": "smp",
        "slots": habit.cores,
        "task_number": 0,
        "cpu": f"{run.cpu_seconds:.1f}",
        "mem": 0,
        "io": 0,
        "category": f"-l h_rt={limit_seconds},h_vmem={slot_mib}M -pe smp {habit.cores}",
        "iow": 0,
        "pe_taskid": "NONE",
        "maxvmem": run.peak_bytes,
        "arid": 0,
        "ar_sub_time": 0,
    }
    return ":".join(map(str, fields.values()))
