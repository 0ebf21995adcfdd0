"""Edits qsub's options, and the lists such as `-l mem=8gb,walltime=1:00:00` among them."""

from reports.cost.fixing.editing import Editor, Option, Text

_LIST = "-l"
_SOFT = "-soft"
_HARD = "-hard"
_PARALLEL_ENVIRONMENT = "-pe"


def qsub_options(words: list[Text]) -> list[Option]:
    """A flag owns the words up to the next. Grid Engine's soft requests are only wishes."""
    groups: list[list[Text]] = []
    for word in words:
        if word.text.startswith("-"):
            groups.append([word])
        elif groups:
            groups[-1].append(word)

    options = []
    is_soft = False
    for flag, *values in groups:
        if flag.text in (_SOFT, _HARD):
            is_soft = flag.text == _SOFT
            options.append(Option(flag.text, Text(), [flag]))
        elif flag.text == _PARALLEL_ENVIRONMENT and values:
            # The first word is the environment's name, and the second is the number of slots.
            options.append(Option(flag.text, values[-1], [flag, *values]))
        elif not is_soft:
            options.append(Option(flag.text[:2], sum(values, flag.after(2)), [flag, *values]))
    return options


def resource(editor: Editor, name: str) -> str | None:
    found = None
    for option in editor.named(_LIST):
        for entry in option.value.text.split(","):
            entry_name, _, value = entry.partition("=")
            if entry_name == name:
                found = value
    return found


def set_resource(editor: Editor, name: str, value: object) -> None:
    for option in reversed(editor.named(_LIST)):
        entries = option.value.text.split(",")
        places = [place for place, entry in enumerate(entries) if _name_of(entry) == name]
        if places:
            entries[places[-1]] = f"{name}={value}"
            editor.replace(option, ",".join(entries))
            return
    flags = f"{_HARD} {_LIST} " if editor.named(_SOFT) else f"{_LIST} "
    editor.add(flags, f"{name}={value}")


def remove_resource(editor: Editor, name: str) -> None:
    editor.change_entries(_LIST, lambda entry: "" if _name_of(entry) == name else entry)


def _name_of(entry: str) -> str:
    return entry.partition("=")[0]
