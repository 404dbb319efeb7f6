"""A report is sent to others, so it names no folders, and no samples or subjects that were analysed."""

import re
import shlex
from collections.abc import Iterable
from os.path import exists, expanduser

import pandas as pd

from skda._inputs.metadata.labels import label
from skda._results.results import Results

_SEPARATOR = re.compile(r"[/\\]")
_ROOTED = re.compile(r"[/\\]|~\w*/|\.\.?[/\\]|[A-Za-z]:[/\\]")
_OUTPUT = ("--output", "-o")
#: In a message, an absolute path of two parts or more, up to its last separator.
_FOLDER_IN_TEXT = re.compile(r"""(?<![^\s'"(=])(?:~|[A-Za-z]:)?[/\\](?:[^\s/\\'"]+[/\\])+""")
_QUOTED = re.compile(r"(?<!\w)'([^']+)'(?!\w)")
_BOUNDARY = re.compile(r"[\W_]|$")
#: In the name of a factor's column, as in ``subject[T.12]``.
_LEVEL_OF_COLUMN = re.compile(r"(?<=\[)T\.[^\]]+(?=\])")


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
    paths = []
    before = ""
    for word in _words(command):
        option = before
        value = word
        if word.startswith("--") and "=" in word:
            option, value = word.split("=", 1)
        elif word.startswith("-o") and len(word) > 2:
            option = "-o"
            value = word[2:]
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


def private_ids(obs: pd.DataFrame, results: Results) -> set[str]:
    """Those of samples and subjects, and the labels in covariates and strata, which may be subjects."""
    designs = [analysis.design for analysis in results.analyses]
    columns = {name for design in designs for name in design.subject_columns}
    terms = {term for design in designs for term in (*design.covariates, *design.strata_columns)}
    for name in obs.select_dtypes(exclude=["number", "bool"]):
        if any(str(name) in term for term in terms):
            columns.add(name)
    ids = set(obs.index)
    for name in columns.intersection(obs.columns):
        ids.update(map(label, obs[name].dropna().unique()))
    return ids


def public_names(obs: pd.DataFrame, results: Results) -> set[str]:
    """The columns, and the groups that the report is about."""
    levels = {level for analysis in results.analyses for level in analysis.design.per_level}
    return {*obs.columns, *levels, *results.subsets, *results.cohorts}


def without_ids(text: str, ids: set[str], public: set[str]) -> str:
    """Messages quote IDs, sometimes with what a pipeline appended to them, or in the name of a column."""

    def hidden(quoted: re.Match[str]) -> str:
        name = quoted[1]
        if name in public:
            return quoted[0]
        is_id = any(name[: end.start()] in ids for end in _BOUNDARY.finditer(name))
        return "…" if is_id else _LEVEL_OF_COLUMN.sub("…", quoted[0])

    return _QUOTED.sub(hidden, text)
