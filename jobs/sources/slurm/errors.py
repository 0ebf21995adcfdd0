"""The ways in which a Slurm command can fail, and how each is told from what the command said."""

import re

from jobs.sources.errors import SourceError

SSH_FAILED_STATUS = 255
NOT_FOUND_STATUS = 127
MAX_QUOTED_CHARACTERS = 500
# Slurm's own complaints, as against a login banner.
_COMPLAINT = re.compile(r"(?:s[a-z]+: (?:error|warning|fatal)| *error|slurm_\w+)\b", re.IGNORECASE)
# Before 23.02 sprio has no column for the QOS. It says so, and prints the others.
_EXPECTED = "sprio: error: Invalid job format specification: n"


class SlurmError(SourceError):
    fix = (
        "`hpcportal poll --dry-run` prints the commands. Run the failing one as the poller's user."
    )
    # What Slurm or ssh writes to stderr for this kind of failure, in lower case.
    phrases: tuple[str, ...] = ()


class NotInstalledError(SlurmError):
    fix = (
        "Install Slurm's client commands for the poller, "
        "or set `hpcportal cluster NAME --ssh HOST`."
    )


class NotOnPathError(SlurmError):
    fix = (
        "Put Slurm's commands on the PATH that `ssh HOST COMMAND` gets, "
        "which is not that of a login shell."
    )


class NoAnswerError(SlurmError):
    fix = (
        "Check slurmctld and slurmdbd. "
        "If they are just slow, raise HPCPORTAL_COMMAND_TIMEOUT_SECONDS."
    )


class SshError(SlurmError):
    fix = "Let the poller's user run `ssh HOST date` with no prompt: add its key and the host's."


class UnknownHostError(SshError):
    fix = "Check the name given to `hpcportal cluster NAME --ssh HOST`."
    phrases = ("could not resolve hostname",)


class HostUnreachableError(SshError):
    fix = "Check that the host is up, and that this machine may reach its ssh port."
    phrases = ("ssh: connect to host",)


class NotAllowedError(SlurmError):
    """The forced command on the poller's key refused the call."""

    fix = "The forced command is out of date. Install what `hpcportal restrict` prints now."
    phrases = ("hpcportal-read-only: refused",)


class MungeError(SlurmError):
    fix = "Start munged here, with the cluster's key."
    phrases = ("munge encode", "munge decode", "munge socket", "authentication error")


class NoAccountingError(SlurmError):
    fix = "Slurm keeps no accounting. Set AccountingStorageType=accounting_storage/slurmdbd."
    phrases = ("storage is disabled",)


class RangeTooWideError(SlurmError):
    fix = "Raise MaxQueryTimeRange in slurmdbd.conf, or give the poller's user operator rights."
    phrases = ("too wide of a date range", "exceeds size limit")


class PermissionDeniedError(SlurmError):
    fix = (
        "Give the poller's user operator rights: "
        "`sacctmgr modify user NAME set AdminLevel=Operator`."
    )
    phrases = ("access/permission denied", "access denied")


class DatabaseDownError(SlurmError):
    fix = "Check that slurmdbd is running. Polls catch up by themselves."
    phrases = (
        "the database",
        "to database",
        "persistent connection",
        "persistinit",
        "slurmdbd:",
        "slurmdb_",
        "dbd_",
        "with query",
    )


class ControllerDownError(SlurmError):
    fix = "Check that slurmctld is running. Polls catch up by themselves."
    phrases = ("contact slurm controller", "slurm_load_", "couldn't get")


class ConnectionLostError(SlurmError):
    fix = "Check slurmctld, slurmdbd and the network to them. Polls catch up by themselves."
    phrases = (
        "timed out",
        "connection refused",
        "connection reset",
        "broken pipe",
        "zero bytes",
        "unpack",
        "protocol version",
        "slurm_receive_msg",
    )


class NoConfigurationError(SlurmError):
    fix = "Point at slurm.conf with `hpcportal cluster NAME --slurm-conf PATH`."
    phrases = ("configuration source", "process configuration file", "dns srv lookup failed")


class UnknownFieldError(SlurmError):
    phrases = ("unknown field", "invalid field", "invalid job format specification")


class NoMultifactorError(SlurmError):
    """The cluster takes jobs in the order in which they came, so it has no sprio or sshare."""

    phrases = ("priority/multifactor", "priority/basic")


# One failure often brings on another, so causes come before their effects.
_KNOWN_BY_PHRASE = (
    UnknownHostError,
    HostUnreachableError,
    NotAllowedError,
    NoMultifactorError,
    NoAccountingError,
    RangeTooWideError,
    UnknownFieldError,
    PermissionDeniedError,
    MungeError,
    DatabaseDownError,
    ControllerDownError,
    ConnectionLostError,
    NoConfigurationError,
)


def raise_if_failed(program: str, exit_status: int, complaint: str) -> None:
    """Before 23.11, a command can fail to get its data and still exit with 0."""
    if exit_status == 0:
        kind = _kind_named_in("\n".join(warnings_in(complaint)))
    else:
        kind = _kind_of_failure(exit_status, complaint)
    if kind:
        quoted = complaint[-MAX_QUOTED_CHARACTERS:] or "it said nothing"
        raise kind(f"{program} failed (exit {exit_status}): {quoted}")


def warnings_in(complaint: str) -> list[str]:
    lines = [line for line in complaint.splitlines() if _COMPLAINT.match(line)]
    return [line[:MAX_QUOTED_CHARACTERS] for line in lines if line != _EXPECTED]


def _kind_of_failure(exit_status: int, complaint: str) -> type[SlurmError]:
    if exit_status == NOT_FOUND_STATUS:
        return NotOnPathError
    kind = _kind_named_in(complaint) or SlurmError
    if exit_status == SSH_FAILED_STATUS and not issubclass(kind, SshError):
        return SshError
    return kind


def _kind_named_in(complaint: str) -> type[SlurmError] | None:
    lowered = complaint.lower()
    for kind in _KNOWN_BY_PHRASE:
        if any(phrase in lowered for phrase in kind.phrases):
            return kind
    return None
