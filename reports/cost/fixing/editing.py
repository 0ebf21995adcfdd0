"""Changes a script's options in place, and leaves every other character as it was."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reports.cost.scripts.directives import (
    PLAIN_CHARACTERS,
    DirectiveLine,
    plain_lines,
    read_directives,
)

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
# A queue's name comes from the scheduler's records, and must not become a command.
_SAFE_TO_WRITE = re.compile(r"[\w.:=,@+/-]*")
# Each change reads the script again.
_MOST_WORDS = 400
_QUOTES = "\"'"


class CannotEditError(Exception):
    pass


@dataclass(frozen=True)
class Text:
    """What the scheduler reads, with the place in the script of each of its characters."""

    text: str = ""
    offsets: tuple[int, ...] = ()

    def __add__(self, other: "Text") -> "Text":
        return Text(self.text + other.text, self.offsets + other.offsets)

    def after(self, characters: int) -> "Text":
        return Text(self.text[characters:], self.offsets[characters:])


@dataclass(frozen=True)
class Option:
    name: str
    value: Text
    words: list[Text]


class Editor:
    """Each change is made at once, in `script`."""

    def __init__(
        self, script: str, prefix: str, options_among: Callable[[list[Text]], list[Option]]
    ) -> None:
        self._prefix = prefix
        self._options_among = options_among
        self._read(script)

    def value(self, name: str) -> str | None:
        """Return the last value of an option, which is the one that counts."""
        found = self.named(name)
        return found[-1].value.text if found else None

    def named(self, *names: str) -> list[Option]:
        return [option for option in self._options if option.name in names]

    def set(self, name: str, value: object, spelled: str) -> None:
        """Change an option, or else add it as `spelled` and then the value."""
        found = self.named(name)
        if found and found[-1].value.text:
            self.replace(found[-1], str(value))
        else:
            self.add(spelled, str(value))

    def replace(self, option: Option, value: str) -> None:
        """Only the characters that differ are touched, so quotes and line breaks stay."""
        if not value:
            self._remove([option])
            return
        old = option.value
        start = _length_in_common(old.text, value)
        same_ending = _length_in_common(old.text[start:][::-1], value[start:][::-1])
        inserted = _checked(value[start : len(value) - same_ending])
        removed = old.offsets[start : len(old.text) - same_ending]

        characters = list(self.script)
        for offset in removed:
            characters[offset] = ""
        if removed:
            characters[removed[0]] = inserted
        elif start:
            characters[old.offsets[start - 1]] += inserted
        else:
            characters[old.offsets[0]] = inserted + characters[old.offsets[0]]
        self._read("".join(characters))

    def change_entries(self, name: str, changed: Callable[[str], str]) -> None:
        """Pass each entry of an option's list through `changed`. A blank result removes it."""
        for place in reversed(range(len(self.named(name)))):
            option = self.named(name)[place]
            entries = option.value.text.split(",")
            new_entries = [changed(entry) for entry in entries]
            if new_entries != entries:
                self.replace(option, ",".join(filter(None, new_entries)))

    def add(self, spelled: str, value: str) -> None:
        """Add a line below the last directive, or else below the #! line."""
        lines = list(self._lines)
        indent = ""
        above = 1 if self.script.lstrip("\ufeff").startswith("#!") else 0
        if self._directives:
            last = self._directives[-1]
            indent = lines[last.numbers[0] - 1].partition(self._prefix)[0].lstrip("\ufeff")
            above = last.numbers[-1]
        added = f"{indent}{self._prefix} {spelled}{_checked(value)}"

        first_break = _LINE_BREAK.search(self.script)
        line_break = first_break[0] if first_break else "\n"
        if above and not _LINE_BREAK.search(lines[above - 1]):
            lines.append(line_break + added)
        else:
            lines.insert(above, added + line_break)
        self._read("".join(lines))

    def remove(self, *names: str) -> None:
        self._remove(self.named(*names))

    def _remove(self, options: list[Option]) -> None:
        if not options:
            return
        doomed = {word for option in options for word in option.words}
        characters = list(self.script)
        for directive, words in zip(self._directives, self._words, strict=True):
            if words and doomed.issuperset(words):
                self._drop_line(directive, words[-1], characters)
                continue
            for word in doomed.intersection(words):
                for offset in self._extent_of(word):
                    characters[offset] = ""
        self._read("".join(characters))

    def _extent_of(self, word: Text) -> range:
        """Take in the word's quotes, and the blanks before it."""
        if not word.text:
            return range(0)
        start = len(self.script[: word.offsets[0]].rstrip(_QUOTES).rstrip(" \t"))
        rest = self.script[word.offsets[-1] + 1 :]
        return range(start, len(self.script) - len(rest.lstrip(_QUOTES)))

    def _drop_line(self, directive: DirectiveLine, last_word: Text, characters: list[str]) -> None:
        """A line with a comment of its own becomes a comment, so that the comment is kept."""
        start = self.script.index(self._prefix, self._line_starts[directive.numbers[0] - 1])
        end = self._line_starts[directive.numbers[-1]]
        if "#" in self.script[max(last_word.offsets, default=start) + 1 : end]:
            characters[start] = "##"
            return
        start = len(self.script[:start].rstrip(" \t"))
        lacks_last_break = not _LINE_BREAK.search(self._lines[directive.numbers[-1] - 1])
        if lacks_last_break:
            start = len(self.script[:start].removesuffix("\n").removesuffix("\r"))
        characters[start:end] = [""] * (end - start)

    def _read(self, script: str) -> None:
        self.script = script
        self._lines = _LINE.findall(script)
        self._line_starts = [0]
        for line in self._lines:
            self._line_starts.append(self._line_starts[-1] + len(line))
        directives = read_directives(plain_lines(script), self._prefix)
        if directives.problems:
            raise CannotEditError(directives.problems[0])
        if len(directives.words) > _MOST_WORDS:
            raise CannotEditError(f"Its directives have more than {_MOST_WORDS} words.")
        self._directives = directives.lines
        self._words = [self._located_words(directive) for directive in self._directives]
        self._options = self._options_among([word for words in self._words for word in words])

    def _located_words(self, directive: DirectiveLine) -> list[Text]:
        """Reading only leaves characters out, such as quotes, so the rest are found in order."""
        written = self._characters_of(directive)
        words = []
        for word in directive.words:
            offsets = [_offset_of_next(character, written) for character in word]
            words.append(Text(word, tuple(offsets)))
        return words

    def _characters_of(self, directive: DirectiveLine) -> Iterator[tuple[int, str]]:
        for number in directive.numbers:
            line = self._lines[number - 1].translate(PLAIN_CHARACTERS)
            before, prefix, _ = line.partition(self._prefix)
            skipped = 0
            if prefix and not before.strip("\ufeff").strip():
                skipped = len(before) + len(prefix)
            yield from enumerate(line[skipped:], self._line_starts[number - 1] + skipped)


def _offset_of_next(wanted: str, written: Iterator[tuple[int, str]]) -> int:
    for offset, character in written:
        if character == wanted:
            return offset
    raise CannotEditError("One of its directives has a character that must be typed again.")


def _length_in_common(one: str, other: str) -> int:
    for place, (character, others) in enumerate(zip(one, other, strict=False)):
        if character != others:
            return place
    return min(len(one), len(other))


def _checked(text: str) -> str:
    if not _SAFE_TO_WRITE.fullmatch(text):
        raise CannotEditError(f"{text[:40]!r} cannot be written into a script.")
    return text


def in_style_of(old_size: str | None, size: str) -> str:
    """Write 16G as 16GB or 16gb, where the script's own size was written so."""
    unit = (old_size or "").lstrip("0123456789.")
    if not unit:
        return size
    size = size.upper().removesuffix("B")
    if unit.islower():
        size = size.lower()
    return size + unit[1:]
