#!/usr/bin/env python3
"""hpcportal-read-only: lets an SSH key make the reading calls of hpcportal, and no others.

It is the forced command of the poller's key in ~/.ssh/authorized_keys:

    restrict,command="python3 -I ~/hpcportal-read-only [SLURM_CONF ...]" ssh-ed25519 AAAA...

Its arguments are the slurm.conf files that a call may name. A configuration can load plugins, so
the caller may not choose any other. No shell ever sees the caller's text.
"""

import os
import re
import shlex
import sys

REFUSED_STATUS = 126
NOT_FOUND_STATUS = 127

# No value can hold a space or begin with a dash, so none can pass for another word or an option.
NAME = r"\w[\w.@-]*"
COLUMNS = r"[\w,%~:-]+"
CLUSTER = rf"--clusters={NAME}"
ALLOWED_VARIABLES = ["SLURM_TIME_FORMAT=%s", "SLURM_BITSTR_LEN=0"]

# These programs can only read. Each of their arguments must be one of the options listed here.
ALLOWED_OPTIONS = {
    "sacct": [
        CLUSTER,
        "--(helpformat|allusers|allocations|duplicates|noconvert|parsable|state=CA)",
        r"--(starttime|endtime)=(uts\d+|now-1minutes)",
        r"--jobs=[\d_+,]+",
        f"--(delimiter|format)={COLUMNS}",
    ],
    "squeue": [CLUSTER, "--(all|me)", f"--(states|Format)={COLUMNS}"],
    "sinfo": [CLUSTER, "--(all|Node|summarize)", f"--Format={COLUMNS}"],
    "sprio": [CLUSTER, "--(norm|weights)", f"--format={COLUMNS}"],
    "sshare": [CLUSTER, "--(all|partition|parsable2)", f"--format={COLUMNS}"],
}
# These programs can also change things. All their arguments together must be one of these calls.
ALLOWED_CALLS = {
    "scontrol": [f"({CLUSTER} )?show config", f"({CLUSTER} )?-a -o show partition"],
    "sacctmgr": [
        "show config",
        f"-nP show user {NAME} format=AdminLevel",
        f"(--parsable2 )?show (qos|account withcoord) format={COLUMNS}",
        f"(--parsable2 )?show assoc cluster={NAME}( withdeleted)? format={COLUMNS}",
        rf"(--parsable2 )?show (event|reservation) cluster={NAME} start=uts\d+ format={COLUMNS}",
    ],
    "id": ["-un"],
    "date": [r"\+%s %z"],
}


def matches_one(patterns: "list[str]", text: str) -> bool:
    return any(re.fullmatch(pattern, text, re.ASCII) for pattern in patterns)


def is_allowed(program: str, arguments: "list[str]") -> bool:
    if program in ALLOWED_OPTIONS:
        return all(matches_one(ALLOWED_OPTIONS[program], word) for word in arguments)
    if program != "date" and any(" " in word for word in arguments):
        return False
    return matches_one(ALLOWED_CALLS.get(program, []), " ".join(arguments))


def refuse(command: str) -> int:
    print(f"hpcportal-read-only: refused {command[:200]!a}", file=sys.stderr)
    return REFUSED_STATUS


def main() -> int:
    """Run a command of the form `env NAME=VALUE... PROGRAM ARGUMENT...` if it is allowed."""
    command = os.environ.get("SSH_ORIGINAL_COMMAND", "")
    try:
        words = shlex.split(command)
    except ValueError:
        return refuse(command)
    if not words or words.pop(0) != "env":
        return refuse(command)
    allowed_variables = ALLOWED_VARIABLES + [f"SLURM_CONF={path}" for path in sys.argv[1:]]
    while words and words[0] in allowed_variables:
        name, _, value = words.pop(0).partition("=")
        os.environ[name] = value
    if not words or not is_allowed(words[0], words[1:]):
        return refuse(command)
    try:
        os.execvp(words[0], words)
    except FileNotFoundError:
        print(f"hpcportal-read-only: {words[0]} is not on the PATH", file=sys.stderr)
        return NOT_FOUND_STATUS


if __name__ == "__main__":
    sys.exit(main())
