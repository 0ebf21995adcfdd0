"""What exit codes and signals usually mean. Signal numbers are Linux's."""

from jobs.models import Job

_SIGNALS = {
    1: "its terminal or session was closed (SIGHUP)",
    2: "it was interrupted, as by Ctrl-C (SIGINT)",
    4: "it was built for a newer processor than the node has (SIGILL)",
    6: "the program stopped itself after an internal error (SIGABRT)",
    7: "the program read memory or a mapped file that was gone (SIGBUS)",
    8: "the program hit an arithmetic error, such as dividing by zero (SIGFPE)",
    9: "it was killed, most often for using too much memory (SIGKILL)",
    11: "the program crashed on a bad memory access (segmentation fault)",
    13: "it wrote to a pipe whose reader had ended (SIGPIPE)",
    15: "something told it to stop (SIGTERM)",
    24: "it passed its CPU time limit (SIGXCPU)",
    25: "a file grew past the size limit (SIGXFSZ)",
}
_CODES = {
    126: "a command could not be run; check that it is executable",
    127: "a command was not found; check its spelling, and the modules that the script loads",
}
# A shell whose command is ended by a signal exits with this plus the signal's number.
_SHELL_SIGNAL_BASE = 128


def exit_meaning(job: Job) -> str | None:
    code = job.exit_code or 0
    # Slurm before 25.11 prints exit code 137 as 9. That is also an ordinary code, so it is not
    # taken for a signal.
    signal = job.exit_signal or code - _SHELL_SIGNAL_BASE
    return _SIGNALS.get(signal) or _CODES.get(code)
