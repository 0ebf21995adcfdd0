"""Finds a script's directives, such as its #SBATCH lines, and splits them into words."""

import re
import shlex
import textwrap
from dataclasses import dataclass, field

SBATCH = "#SBATCH"
PBS = "#PBS"
GRID_ENGINE = "#$"

_DIRECTIVE = re.compile(r"(?P<indent>\s*)(?P<prefix>#SBATCH|#PBS|#\$|#BSUB)(?P<options>[\s-].*)")
# Looks meant as a directive, though to the scheduler it is a comment.
_MISSPELLED = re.compile(r"\s*(# ?S[BATCH]{4,6}|SBATCH|# ?PBS|# \$) +--?\w.*", re.IGNORECASE)
# What a word processor makes of a dash at the start of an option.
_LONG_DASH = re.compile(r"(?<=\s)-?[\u2010-\u2015\u2212]-?(?P<name>[\w-]*)")
PLAIN_CHARACTERS = str.maketrans("\u00a0\u2018\u2019\u201c\u201d", " ''\"\"")


@dataclass(frozen=True)
class DirectiveLine:
    # It has several line numbers where PBS carries it on. The first line is 1.
    numbers: range
    words: list[str]


@dataclass
class Directives:
    """The words that the scheduler would read, and what is wrong with the lines that hold them."""

    lines: list[DirectiveLine] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return [word for line in self.lines for word in line.words]


def plain_lines(script: str) -> list[str]:
    """A script that was copied from a web page may be indented as a whole."""
    text = re.sub(r"\r\n?", "\n", script.lstrip("\ufeff"))
    return textwrap.dedent(text).removesuffix("\n").split("\n")


def prefix_of(line: str) -> str:
    """Return the prefix that makes a line a directive, or "" for any other line."""
    match = _DIRECTIVE.fullmatch(line)
    return match["prefix"] if match else ""


def read_directives(lines: list[str], prefix: str, also_read: str = "") -> Directives:
    """Read the lines with `prefix`. Remark on any other directive, except those of `also_read`."""
    directives = Directives()
    first_line_left_out: dict[str, int] = {}
    has_begun = False
    for numbers, line in _joined(lines, prefix):
        number = numbers[0]
        match = _DIRECTIVE.fullmatch(line)
        if not match:
            if _MISSPELLED.fullmatch(line):
                first_line_left_out.setdefault(f"it does not start with exactly {prefix}", number)
            if line.strip() and not line.lstrip().startswith("#"):
                has_begun = True
        elif match["prefix"] == also_read:
            continue
        elif why := _why_left_out(match, prefix, has_begun):
            first_line_left_out.setdefault(why, number)
        else:
            _add_line(directives, numbers, match["options"], prefix)
    for why, number in first_line_left_out.items():
        directives.remarks.append(f"Line {number} was left out: {why}.")
    return directives


def _joined(lines: list[str], prefix: str) -> list[tuple[range, str]]:
    """Number the lines. PBS carries a directive that ends in a backslash on to the next line."""
    joined = []
    numbered = enumerate(lines, 1)
    for first, line in numbered:
        last = first
        while prefix == PBS and line.startswith(PBS) and line.endswith("\\"):
            last, following = next(numbered, (last, ""))
            line = line.removesuffix("\\") + following.removeprefix(PBS)
        joined.append((range(first, last + 1), line))
    return joined


def _why_left_out(directive: re.Match[str], prefix: str, has_begun: bool) -> str:
    if directive["prefix"] != prefix:
        return f"only the {prefix} lines were read"
    if has_begun and prefix != GRID_ENGINE:
        return f"the scheduler reads no {prefix} line after the first command"
    if directive["indent"] and prefix == SBATCH:
        return "sbatch reads no line that is indented"
    return ""


def _add_line(directives: Directives, numbers: range, options: str, prefix: str) -> None:
    def plain_dash(dash: re.Match[str]) -> str:
        is_long_option = prefix == SBATCH and bool(re.match(r"[a-z]{3}", dash["name"]))
        return ("--" if is_long_option else "-") + dash["name"]

    number = numbers[0]
    uncommented = options.partition(" #")[0]
    if _LONG_DASH.search(uncommented):
        directives.problems.append(f"Line {number} has a long dash. Type it again as - or --.")
    if "\u00a0" in uncommented:
        directives.problems.append(f"Line {number} has a non-breaking space. Type it again.")
    plain = _LONG_DASH.sub(plain_dash, options.translate(PLAIN_CHARACTERS))
    try:
        words = shlex.split(plain.removesuffix("\\"), comments=True)
    except ValueError:
        directives.problems.append(f"Line {number} has a quote that is not closed.")
        words = shlex.split(re.sub(r"['\"\\]", "", plain), comments=True)
    directives.lines.append(DirectiveLine(numbers, words))
