"""Tells what a job was to run from its inputs, its settings and its secrets."""

import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import dropwhile
from typing import NamedTuple

from jobs.sources.numbering import MODEL_SIZE, without_numbering

_MAX_SCRIPT_CHARACTERS = 255
_SCRIPT = re.compile(
    r"[^=\s]+\.(sh|bash|csh|zsh|slurm|slrm|sl|sbatch|sb|batch|job|sub|pbs|cmd|run|py|r|rmd|ipynb"
    r"|pl|jl|m|jar|nf|smk|do|exe|x)",
    re.IGNORECASE,
)
_PROGRAM = re.compile(r"[\w./~+-]+")
_LOCAL_PROGRAM = re.compile(r"\./[\w-]+(\.out)?")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w-]*")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_BETWEEN_COMMANDS = re.compile(r"[;|\n]|&&|(?<![<>])&")
_MEMORY_OPTION = re.compile(r"--(mem|tmp)[\w-]*[= ]\S+")
# These only prepare for the work.
_PREPARATIONS = frozenset(
    ". cd conda date echo export hostname mamba mkdir ml module set source spack ulimit".split()
)
# These start the program that follows them and their own options.
_LAUNCHERS = frozenset(
    """apptainer env exec mpiexec mpirun nice nohup numactl run singularity srun stdbuf time
    timeout""".split()
)
_INTERPRETER = re.compile(r"(ba|z|t?c)?sh|python[\d.]*|Rscript|perl|julia")
_CODE_OPTIONS = frozenset({"-c", "-e", "-m"})


class Work(NamedTuple):
    # The script's path or the program's name, with none of its arguments. Blank is not known.
    script: str = ""
    # This is equal for commands that differ only in their inputs. It is keyed before it is stored.
    fingerprint: str = ""


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def is_script(word: str) -> bool:
    return bool(_SCRIPT.fullmatch(word))


def work_of_script(words: Sequence[str]) -> Work:
    """Read a script's path and its arguments, which count where they name a script or a model."""
    if not words or not _PROGRAM.fullmatch(words[0]):
        return Work()
    script, *arguments = words
    return Work(script[-_MAX_SCRIPT_CHARACTERS:], _fingerprint(list(_identifying_words(arguments))))


def work_of_command(command: str) -> Work:
    """Read a line of shell, as --wrap takes it."""
    script = ""
    identifying_words = []
    # What is quoted may be a secret with blanks in it, so no part of it may pass for a program.
    for simple_command in _BETWEEN_COMMANDS.split(_QUOTED.sub("''", command)):
        words = _from_program_on(_MEMORY_OPTION.sub("", simple_command).split())
        if not words:
            continue
        program, *arguments = words
        script = script or _named_work(program, arguments)
        identifying_words.append(base_name(program))
        if _INTERPRETER.fullmatch(base_name(program)) and _CODE_OPTIONS.intersection(arguments[:1]):
            identifying_words += arguments[1:2] + _QUOTED.findall(command)
        elif arguments and not is_script(program) and _SUBCOMMAND.fullmatch(arguments[0]):
            identifying_words.append(arguments[0])
        identifying_words += _identifying_words(arguments)
    return Work(script[:_MAX_SCRIPT_CHARACTERS], _fingerprint(identifying_words))


def _from_program_on(words: list[str]) -> list[str]:
    if words[:2] in (["conda", "run"], ["mamba", "run"]):
        words = words[2:]
    words = list(dropwhile(_comes_before_a_program, words))
    if not words or words[0] in _PREPARATIONS:
        return []
    return words


def _comes_before_a_program(word: str) -> bool:
    if not _PROGRAM.fullmatch(word) or word.startswith("-") or word.isdecimal():
        return True
    return base_name(word) in _LAUNCHERS or word.endswith((".sif", ".simg"))


def _named_work(program: str, arguments: list[str]) -> str:
    """An interpreter says less than the script that it is given."""
    if _INTERPRETER.fullmatch(base_name(program)):
        script = next((word for word in arguments if not word.startswith("-")), "")
        if is_script(script):
            return base_name(script)
    if base_name(program) == "jupyter" and arguments[:1] in (["nbconvert"], ["execute"]):
        return f"jupyter-{arguments[0]}"
    return base_name(program)


def _identifying_words(arguments: Sequence[str]) -> Iterator[str]:
    for word in arguments:
        if is_script(word) or _LOCAL_PROGRAM.fullmatch(word):
            yield base_name(word)
        else:
            yield from MODEL_SIZE.findall(word)


def _fingerprint(words: list[str]) -> str:
    if not words:
        return ""
    return sha256(without_numbering(" ".join(words)).encode(errors="replace")).hexdigest()
