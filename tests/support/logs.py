"""Writes lines of PBS and Grid Engine accounting logs. Every job runs on 10 February 2025."""

SUBMIT = 1739177400  # 08:50 UTC
START = 1739178000  # 09:00 UTC
END = 1739181600  # 10:00 UTC


def pbs_entry(kind, job=7, at="10:00:00", used=None, asked=None, **values):
    """An entry of a job that ran for an hour on one core, unless told otherwise."""
    usual = {"user": "wren", "queue": "batch", "ctime": SUBMIT, "qtime": SUBMIT}
    usual |= {f"Resource_List.{name}": value for name, value in (asked or {}).items()}
    if kind != "Q":
        usual |= {"start": START, "exec_host": "n/0"}
    if kind in "Ee":
        usual |= {"end": END, "Exit_status": 0}
    usual |= values
    if kind in "ERue":
        used = {"walltime": "01:00:00"} | (used or {})
        usual |= {f"resources_used.{name}": value for name, value in used.items()}
    message = " ".join(f"{key}={value}" for key, value in usual.items())
    return f"02/10/2025 {at};{kind};{job}.head;{message}\n"


def grid_engine_entry(requests="h_rt=7200", name="job", slots=1, cpu=2900, ru_utime=0, maxvmem=1e9):
    """An entry of a job that ran for an hour."""
    return (
        f"all.q:n1:lab:wren:{name}:1:sge:0:{SUBMIT}:{START}:{END}:0:0:3600:{ru_utime}{':0' * 16}"
        f":NONE:dept:smp:{slots}:0:{cpu}:1.0:1.0:-l {requests}:0.0:NONE:{maxvmem}:0:0\n"
    )
