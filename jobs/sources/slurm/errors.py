"""The ways in which a Slurm command can fail, and how each is told from what the command said."""

from jobs.sources.errors import SourceError

SSH_FAILED_STATUS = 255
NOT_FOUND_STATUS = 127
MAX_QUOTED_CHARACTERS = 500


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


class MungeError(SlurmError):
    fix = "Start munged here, with the cluster's key."
    phrases = ("munge", "credential", "authentication")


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
    phrases = ("the database", "to database", "persist", "slurmdbd:", "dbd_", "with query")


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
_TOLD_BY_PHRASE = (
    UnknownHostError,
    HostUnreachableError,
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


def kind_named_in(complaint: str) -> type[SlurmError] | None:
    """Return the kind of failure that the text tells of, or None if it tells of none."""
    lowered = complaint.lower()
    for kind in _TOLD_BY_PHRASE:
        if any(phrase in lowered for phrase in kind.phrases):
            return kind
    return None


def failure_of(program: str, exit_status: int, complaint: str) -> SlurmError:
    quoted = complaint[-MAX_QUOTED_CHARACTERS:] or "it said nothing"
    message = f"{program} failed (exit {exit_status}): {quoted}"
    kind = kind_named_in(complaint) or SlurmError
    if exit_status == NOT_FOUND_STATUS:
        return NotOnPathError(message)
    if exit_status == SSH_FAILED_STATUS and not issubclass(kind, SshError):
        return SshError(message)
    return kind(message)
