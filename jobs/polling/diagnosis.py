"""Tries each of a cluster's sources, and names the fix for what fails."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

from django.conf import settings

from jobs.models import Cluster
from jobs.polling.findings import Finding, Level
from jobs.polling.session import Session, prometheus_for, slurm_for
from jobs.sources import present
from jobs.sources.errors import SourceError
from jobs.sources.logfiles import log_files
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.presets import PRESETS
from jobs.sources.slurm.client import Slurm
from jobs.sources.slurm.partitions import read_config

TIMEOUT_SECONDS = 20
MAX_CLOCK_GAP_SECONDS = 120
# Each command, and the source that needs it.
_TRIALS = {
    ("scontrol", "show", "config"): "partitions",
    ("sacctmgr", "show", "config"): "accounts",
    ("sacct", "--allocations", "--starttime=now-1minutes"): "jobs",
    ("squeue", "--me"): "queue",
    ("sinfo", "--summarize"): "queue",
    ("sprio", "--weights"): "queue",
    ("sshare",): "fairshare",
}


def poll_diagnosis(session: Session) -> str:
    findings = list(examine(session.cluster))
    session.move_cursor(findings=[asdict(finding) for finding in findings])
    return f"{sum(finding.level != Level.OK for finding in findings)} of {len(findings)} checks need attention"


def last_findings(cluster: Cluster) -> list[Finding]:
    poll = cluster.polls.filter(source="diagnosis").first()
    return [Finding(**finding) for finding in poll.cursor.get("findings", [])] if poll else []


def examine(cluster: Cluster) -> Iterator[Finding]:
    if cluster.polls_slurm:
        slurm = slurm_for(cluster)
        yield from _slurm(
            cluster, replace(slurm, timeout_seconds=min(slurm.timeout_seconds, TIMEOUT_SECONDS))
        )
    elif cluster.log_path:
        try:
            files = log_files(Path(cluster.log_path))
            for path in files[-1:]:
                path.open("rb").close()
            yield Finding(Level.OK, "Log", f"{cluster.log_path} can be read ({len(files)} files).")
        except (SourceError, OSError) as error:
            yield Finding(
                Level.FAULT,
                "Log",
                str(error),
                "Check the path given to --log-path, and that the poller's user may read it.",
            )
    if cluster.prometheus_url:
        with closing(
            replace(prometheus_for(cluster), timeout_seconds=TIMEOUT_SECONDS)
        ) as prometheus:
            try:
                yield _prometheus(cluster, prometheus)
            except SourceError as error:
                yield Finding.of_error("Prometheus", error)


def _slurm(cluster: Cluster, slurm: Slurm) -> Iterator[Finding]:
    configs: dict[str, dict[str, str]] = {}
    off = set(cluster.polls.filter(is_on=False).values_list("source", flat=True))
    for program, *arguments in (trial for trial, source in _TRIALS.items() if source not in off):
        if (
            program in ("sprio", "sshare")
            and configs.get("scontrol", {}).get("PriorityType") == "priority/basic"
        ):
            continue
        try:
            configs[program] = read_config(slurm.run(program, *arguments))
            yield Finding(Level.OK, program, "It answers.")
        except SourceError as error:
            if (
                "gave no answer" in str(error)
                and slurm.timeout_seconds < settings.COMMAND_TIMEOUT_SECONDS
            ):
                message = f"{error}. A poll waits {settings.COMMAND_TIMEOUT_SECONDS} s, so it may still succeed."
                yield Finding(
                    Level.WARNING, program, message, "Check the load on slurmctld and slurmdbd."
                )
                continue
            yield Finding.of_error(program, error)
            if "exit 255" in str(error):
                return  # ssh itself failed, as it would for every command
    if configs.get("scontrol", {}).get("JobAcctGatherType") in ("jobacct_gather/none", "(null)"):
        fix = "Set JobAcctGatherType=jobacct_gather/cgroup in slurm.conf."
        yield Finding(Level.WARNING, "Measurements", "Slurm records no memory use.", fix)
    try:
        if "sacctmgr" in configs:
            yield _view(slurm, configs["sacctmgr"].get("PrivateData", ""))
        yield from _clock(cluster, slurm)
    except SourceError as error:
        yield Finding.of_error("Slurm", error)


def _view(slurm: Slurm, private_data: str) -> Finding:
    """Under PrivateData an ordinary user is shown only their own rows, with no warning."""
    hidden = sorted(set(private_data.split(",")) - {"", "none", "cloud"})
    if not hidden:
        return Finding(Level.OK, "PrivateData", "Nothing is hidden from the poller.")
    user = slurm.run("id", "-un").head[0]
    level = slurm.run("sacctmgr", "-nP", "show", "user", user, "format=AdminLevel").head[0]
    if level in ("Operator", "Administrator") or user == "root":
        return Finding(
            Level.OK, "PrivateData", f"It hides {', '.join(hidden)}, but not from {user}."
        )
    return Finding(
        Level.FAULT,
        "PrivateData",
        f"It hides {', '.join(hidden)} from {user}, so the portal has only a partial view.",
        f"Run `sacctmgr modify user {user} set AdminLevel=Operator`. Operators can cancel jobs, so poll from a worker.",
    )


def _clock(cluster: Cluster, slurm: Slurm) -> Iterator[Finding]:
    seconds, offset = slurm.run("date", "+%s %z").head[0].split()
    ours = f"{present.now_in(cluster.zone):%z}"
    if abs(gap := int(seconds) - present.now()) > MAX_CLOCK_GAP_SECONDS:
        yield Finding(
            Level.FAULT,
            "Clock",
            f"The cluster's clock is {gap:+.0f} s from this one.",
            "Run NTP on both.",
        )
    elif offset != ours:
        message = f"{cluster.timezone} is {ours} but Slurm's host is at {offset}, so days will differ from sreport's."
        yield Finding(
            Level.WARNING,
            "Time zone",
            message,
            f"Set it with `hpcportal cluster {cluster} --timezone ZONE`.",
        )
    else:
        yield Finding(Level.OK, "Clock and zone", "They agree with Slurm's host.")


def _prometheus(cluster: Cluster, prometheus: Prometheus) -> Finding:
    def sample(selector: str) -> dict[str, str] | None:
        found = prometheus.instant(f"topk(1, last_over_time({selector}[1d]))")
        return found[0][0] if found else None

    def fault(problem: str, option: str) -> Finding:
        return Finding(
            Level.FAULT, "Prometheus", problem, f"Run `hpcportal cluster {cluster} {option}`."
        )

    metric, label = prometheus.preset.telltale, prometheus.job_label or prometheus.preset.job_label
    matchers = ",".join(filter(None, (prometheus.site_selector, f'{label}!=""')))
    selector = f"{metric}{{{matchers}}}"
    if labels := sample(selector):
        if prometheus.node_label not in labels:
            return fault(
                f"{selector} has no label {prometheus.node_label}; it has {_names(labels)}.",
                "--node-label NAME",
            )
        return Finding(Level.OK, "Prometheus", f"{selector} has data.")
    problem = f"{selector} finds nothing in the last day."
    for name, preset in PRESETS.items():
        if (
            name != cluster.exporter
            and sample(f'{preset.telltale}{{{preset.job_label}!=""}}')
            and not sample(metric)
        ):
            return fault(
                f"{problem} The server has {preset.telltale}, of the {name} preset.",
                f"--exporter {name}",
            )
    if labels := sample(f'{metric}{{{label}!=""}}'):
        found = " ".join(
            f"--label {name}={labels.get(name, '')}" for name in prometheus.site_labels
        )
        return fault(f"{problem} The series are there, with other labels.", found)
    if labels := sample(metric):
        return fault(
            f"{problem} {metric} has no label {label}; it has {_names(labels)}.", "--job-label NAME"
        )
    return Finding(
        Level.FAULT,
        "Prometheus",
        f"{problem} No preset does.",
        "Check that this server scrapes a job exporter.",
    )


def _names(labels: dict[str, str]) -> str:
    return ", ".join(sorted(set(labels) - {"__name__"}))
