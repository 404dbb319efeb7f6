"""A report is sent to others, so it names files and never their folders."""

import re
import shlex
from collections.abc import Iterable
from os.path import exists, expanduser

_SEPARATOR = re.compile(r"[/\\]")
_ROOTED = re.compile(r"[/\\]|~\w*/|\.\.?[/\\]|[A-Za-z]:[/\\]")
_OUTPUT = ("--output", "-o")
#: In a message, an absolute path of two parts or more, up to its last separator.
_FOLDER_IN_TEXT = re.compile(r"""(?<![^\s'"(=])(?:~|[A-Za-z]:)?[/\\](?:[^\s/\\'"]+[/\\])+""")


def _is_path(value: str, option: str) -> bool:
    """A column such as ``mg/dL`` is none."""
    if not _SEPARATOR.search(value):
        return False
    return option in _OUTPUT or bool(_ROOTED.match(value)) or exists(expanduser(value))


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:  # a quote that is never closed
        return command.split()


def _file_name(path: str) -> str:
    return _SEPARATOR.split(path.rstrip("/\\"))[-1]


def paths_in(command: str) -> list[str]:
    paths, before = [], ""
    for word in _words(command):
        option, value = before, word
        if word.startswith("--") and "=" in word:
            option, value = word.split("=", 1)
        elif word.startswith("-o") and len(word) > 2:
            option, value = "-o", word[2:]
        if _is_path(value, option):
            paths.append(value)
        before = word
    return paths


def without_folders(text: str, paths: Iterable[str]) -> str:
    """Each of `paths`, and any other absolute path, becomes the name of its file."""
    for path in sorted(paths, key=len, reverse=True):
        text = text.replace(path, _file_name(path))
    return _FOLDER_IN_TEXT.sub("", text)


def command_without_folders(command: str) -> str:
    paths = paths_in(command)
    if not paths:
        return without_folders(command, paths)
    return shlex.join(without_folders(word, paths) for word in _words(command))
