"""Does each of Slurm's commands answer, and is Slurm set up to tell the poller everything?"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from django.conf import settings

from jobs import present
from jobs.models import Cluster
from jobs.polling.findings import Finding, Level
from jobs.polling.session import slurm_for
from jobs.sources.errors import SourceError
from jobs.sources.slurm import errors
from jobs.sources.slurm.client import Slurm
from jobs.sources.slurm.partitions import Settings, read_config

MAX_CLOCK_GAP_SECONDS = 120
_CLOCK = re.compile(r"(?P<epoch>\d+) (?P<offset>[-+]\d{4})")


@dataclass(frozen=True)
class Trial:
    program: str
    arguments: tuple[str, ...]
    # The poll that needs the program.
    source: str


_TRIALS = (
    Trial("scontrol", ("show", "config"), "partitions"),
    Trial("sacctmgr", ("show", "config"), "accounts"),
    Trial("sacct", ("--allocations", "--starttime=now-1minutes"), "jobs"),
    Trial("squeue", ("--me",), "queue"),
    Trial("sinfo", ("--summarize",), "queue"),
    Trial("sprio", ("--weights",), "queue"),
    Trial("sshare", (), "fairshare"),
)


def examine_slurm(cluster: Cluster, timeout_seconds: int) -> Iterator[Finding]:
    slurm = slurm_for(cluster)
    slurm.timeout_seconds = min(slurm.timeout_seconds, timeout_seconds)
    switched_off = set(cluster.polls.filter(is_on=False).values_list("source", flat=True))
    configs: dict[str, Settings] = {}
    for trial in _TRIALS:
        if trial.source in switched_off or _is_pointless(trial, configs.get("scontrol", {})):
            continue
        try:
            configs[trial.program] = read_config(slurm.run(trial.program, *trial.arguments))
        except SourceError as error:
            yield _failed_trial(trial, error, slurm)
            if isinstance(error, errors.SshError):
                # Every other command would fail in the same way.
                return
        else:
            yield Finding(Level.OK, trial.program, "It answers.", source=trial.source)
    yield from _measurements(configs.get("scontrol", {}))
    try:
        if "sacctmgr" in configs:
            yield _private_data(slurm, configs["sacctmgr"])
        yield _clock(cluster, slurm)
        if cluster.ssh:
            yield _forced_command(cluster, slurm)
    except SourceError as error:
        yield Finding.of_error("Slurm", error)


def _is_pointless(trial: Trial, config: Settings) -> bool:
    needs_multifactor = trial.program in ("sprio", "sshare")
    return needs_multifactor and config.get("PriorityType") == "priority/basic"


def _failed_trial(trial: Trial, error: SourceError, slurm: Slurm) -> Finding:
    poll_seconds = settings.COMMAND_TIMEOUT_SECONDS
    if isinstance(error, errors.NoAnswerError) and slurm.timeout_seconds < poll_seconds:
        message = f"{error}. A poll waits {poll_seconds} s, so it may still succeed."
        fix = "Check the load on slurmctld and slurmdbd."
        return Finding(Level.WARNING, trial.program, message, fix, source=trial.source)
    return Finding.of_error(trial.program, error, source=trial.source)


def _measurements(config: Settings) -> Iterator[Finding]:
    if config.get("JobAcctGatherType") in ("jobacct_gather/none", "(null)"):
        fix = "Set JobAcctGatherType=jobacct_gather/cgroup in slurm.conf."
        yield Finding(Level.WARNING, "Measurements", "Slurm records no memory use.", fix)


def _private_data(slurm: Slurm, config: Settings) -> Finding:
    """Under PrivateData an ordinary user is shown only their own rows, with no warning."""
    kinds = set(config.get("PrivateData", "").split(",")) - {"", "none", "cloud"}
    if not kinds:
        return Finding(Level.OK, "PrivateData", "Nothing is hidden from the poller.")
    hidden = ", ".join(sorted(kinds))
    user = slurm.run("id", "-un").head[0]
    level = slurm.run("sacctmgr", "-nP", "show", "user", user, "format=AdminLevel").head[0]
    if user == "root" or level in ("Operator", "Administrator"):
        return Finding(Level.OK, "PrivateData", f"It hides {hidden}, but not from {user}.")
    message = f"It hides {hidden} from {user}, so the portal has only a partial view."
    fix = (
        f"Run `sacctmgr modify user {user} set AdminLevel=Operator`. Operators can cancel jobs, "
        "so poll over ssh with the forced command that `hpcportal restrict` prints."
    )
    return Finding(Level.FAULT, "PrivateData", message, fix)


def _clock(cluster: Cluster, slurm: Slurm) -> Finding:
    theirs = _CLOCK.search("\n".join(slurm.run("date", "+%s %z").head))
    if theirs is None:
        raise errors.SlurmError("`date` did not tell the time on Slurm's host")
    gap_seconds = int(theirs["epoch"]) - present.now()
    if abs(gap_seconds) > MAX_CLOCK_GAP_SECONDS:
        message = f"The cluster's clock is {gap_seconds:+} s from this one."
        return Finding(Level.FAULT, "Clock", message, "Run NTP on both.")
    our_offset = f"{present.now_in(cluster.zone):%z}"
    if theirs["offset"] != our_offset:
        message = (
            f"{cluster.timezone} is {our_offset} but Slurm's host is at {theirs['offset']}, "
            "so days will differ from sreport's."
        )
        fix = f"Set it with `hpcportal cluster {cluster} --timezone ZONE`."
        return Finding(Level.WARNING, "Time zone", message, fix)
    return Finding(Level.OK, "Clock and zone", "They agree with Slurm's host.")


def _forced_command(cluster: Cluster, slurm: Slurm) -> Finding:
    """Send a command that does nothing, and that the forced command does not allow."""
    subject = "SSH key"
    try:
        slurm.run("true")
    except errors.NotAllowedError:
        return Finding(Level.OK, subject, "The forced command is in force: the key can only read.")
    except errors.SlurmError as error:
        if isinstance(error, errors.SshError | errors.NoAnswerError):
            raise
        return Finding(Level.OK, subject, "Something other than the portal's script restricts it.")
    message = f"No forced command is in force: the key can run anything on {cluster.ssh}."
    fix = f"Install what `hpcportal restrict --cluster {cluster}` prints."
    return Finding(Level.WARNING, subject, message, fix)
