"""sbatch's options: their names, and how words are sorted into them."""

import difflib
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache

PRICED = frozenset(
    """account array cores-per-socket cpus-per-gpu cpus-per-task exclusive extra-node-info gpus
    gpus-per-node gpus-per-task gres hint ignore-pbs mem mem-per-cpu mem-per-gpu mincpus nodelist
    nodes ntasks ntasks-per-gpu ntasks-per-node partition qos sockets-per-node tasks-per-node
    threads-per-core time tres-per-task use-min-nodes""".split()
)
# These can change what a job is given, in ways that depend on more than the portal knows.
LEFT_OUT = frozenset(
    """bb bbf cluster clusters constraint core-spec gpus-per-socket licenses mem-update
    nodefile ntasks-per-core ntasks-per-socket overcommit prefer resources segment spread-job
    thread-spec""".split()
)
_FREE = frozenset(
    """acctg-freq batch begin chdir cluster-constraint comment consolidate-segments container
    container-id container-type contiguous cpu-freq deadline delay-boot dependency distribution
    error exclude export export-file extra get-user-env gid gpu-bind gpu-freq gres-flags hold input
    job-name kill-on-invalid-dep mail-type mail-user mcs-label mem-bind network nice no-kill
    no-requeue oom-kill-step open-mode output oversubscribe parsable power priority profile
    propagate quiet reboot requeue reservation resv-ports signal spread-segments stepmgr switches
    test-only time-min tmp tres-bind uid verbose wait wait-all-nodes wckey wrap""".split()
)
_KNOWN = PRICED | LEFT_OUT | _FREE
# These take no value, or take one only after an equals sign.
_SWITCHES = frozenset(
    """consolidate-segments contiguous exclusive get-user-env hold ignore-pbs nice no-kill
    no-requeue oom-kill-step overcommit oversubscribe parsable propagate quiet reboot requeue
    resv-ports spread-job spread-segments stepmgr test-only use-min-nodes verbose wait""".split()
)
# A submit line may be srun's or salloc's, which have these besides.
_SRUN_SWITCHES = frozenset(
    """-E -I -K -l -u -X -Z --bell --exact --immediate --kill-on-bad-exit --label --multi-prog
    --no-bell --no-shell --overlap --preserve-env --pty --unbuffered --x11""".split()
)
# As a short option, a switch that can take a value takes the rest of its word.
_JOINABLE_LETTERS = "HOQsvW"
_SHORT = {
    "A": "account",
    "a": "array",
    "B": "extra-node-info",
    "b": "begin",
    "C": "constraint",
    "c": "cpus-per-task",
    "D": "chdir",
    "d": "dependency",
    "e": "error",
    "F": "nodefile",
    "G": "gpus",
    "H": "hold",
    "i": "input",
    "J": "job-name",
    "k": "no-kill",
    "L": "licenses",
    "M": "clusters",
    "m": "distribution",
    "N": "nodes",
    "n": "ntasks",
    "O": "overcommit",
    "o": "output",
    "p": "partition",
    "Q": "quiet",
    "q": "qos",
    "S": "core-spec",
    "s": "oversubscribe",
    "t": "time",
    "v": "verbose",
    "W": "wait",
    "w": "nodelist",
    "x": "exclude",
}
_LIKENESS_OF_A_TYPO = 0.8


@dataclass
class Options:
    """Each option's value by its full name. Of two values for one option, the later wins."""

    values: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read_options(words: list[str]) -> Options:
    """Read the words of #SBATCH lines, all of which should be options."""
    options = Options()
    waiting = deque(words)
    while waiting:
        if waiting[0].startswith("-"):
            take_option(waiting, options)
            continue
        word = waiting.popleft()
        options.problems.append(f"sbatch takes {word[:40]!r} for an option, and it is none.")
    return options


def take_option(waiting: deque[str], options: Options, also_of_srun: bool = False) -> str:
    """Move the first option and its value from the words to `options`, and return its name."""
    word = waiting.popleft()
    bare_word = word.partition("=")[0]
    if also_of_srun and bare_word in _SRUN_SWITCHES:
        options.values[bare_word.lstrip("-")] = ""
        return ""
    name, value = _name_and_value(word, options)
    if _has_more_letters(word):
        waiting.appendleft(f"-{value}")
        value = ""
    if not value and name not in _SWITCHES:
        value = _next_value(name, waiting, options)
    options.values[name] = value
    return name


def _has_more_letters(word: str) -> bool:
    """Tell whether a switch has other options joined to it, as in -vN2."""
    is_long_option = word.lstrip("-").partition("=")[0] in _KNOWN
    return len(word) > 2 and word[1] in _JOINABLE_LETTERS and not is_long_option


def _name_and_value(word: str, options: Options) -> tuple[str, str]:
    """Split a word such as --time=5 or -c4."""
    name, _, value = word.lstrip("-").partition("=")
    if word.startswith("--"):
        return _full_name(name, options), value
    if name in _KNOWN:
        options.problems.append(f"-{name} needs two dashes.")
        return name, value
    letter = word[1:2]
    if letter not in _SHORT:
        options.problems.append(f"sbatch has no option -{letter}.")
        return letter, word[2:]
    if word[2:3] == "=" and _SHORT[letter] in PRICED:
        options.problems.append(f"-{letter} takes its value with no equals sign.")
    return _SHORT[letter], word[2:].removeprefix("=")


def _full_name(name: str, options: Options) -> str:
    """sbatch takes any start of an option that no other shares."""
    if name in _KNOWN:
        return name
    longer = [option for option in _KNOWN if option.startswith(name)]
    if len(longer) == 1:
        return longer[0]
    meant = _close_matches(name[:40].lower())
    if meant:
        options.problems.append(f"sbatch has no option --{name[:40]}. Did you mean --{meant[0]}?")
        return meant[0]
    options.remarks.append(
        f"--{name[:40]} was left out. Unless your site has added that option, sbatch refuses it."
    )
    return name


@lru_cache(maxsize=256)
def _close_matches(name: str) -> list[str]:
    return difflib.get_close_matches(name, _KNOWN, n=1, cutoff=_LIKENESS_OF_A_TYPO)


def _next_value(name: str, waiting: deque[str], options: Options) -> str:
    if not waiting or waiting[0].startswith("-"):
        return ""
    value = waiting.popleft()
    if not value.startswith("=") or name not in PRICED:
        return value
    options.problems.append(f"--{name} must have no space before its equals sign.")
    if value == "=" and waiting:
        return waiting.popleft()
    return value.removeprefix("=")
