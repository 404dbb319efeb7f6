"""The files in which compiled kernels are kept between runs.

numba's cache passes over a folder that it cannot write to, crashes on a damaged file, misses a change to
a part that a kernel takes from another file, and after a failed write can point new code at an old file.
Here a file's name says all that its content depends on, a checksum guards it, and it appears whole or not.
"""

import hashlib
import os
import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

_PACKAGE = Path(__file__).parents[1]
_BESIDE_SOURCES = Path(__file__).parent / "__pycache__"
_DIGEST_BYTES = hashlib.sha256().digest_size


def _short_hash(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def kernel_sources() -> list[Path]:
    """The files of all compiled code: those in this folder and in the methods' `kernels` folders."""
    return sorted(_PACKAGE.glob("**/*kernels/*.py"))


@cache
def _source_stamp() -> str:
    return _short_hash(*(source.read_bytes() for source in kernel_sources()))


def _folders() -> list[Path]:
    """All are read, and the first that takes a file is written to."""
    user = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    folders = [_BESIDE_SOURCES, user / "skda"]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folders.insert(0, Path(chosen, "skda"))
    return folders


class KernelFiles:
    """One kernel's files: one for each set of argument types that it was called with."""

    def __init__(self, function: Callable[..., Any], processor: str) -> None:
        self.name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        versions = (sys.implementation.cache_tag, numba.__version__, np.__version__)
        self.build = _short_hash(processor, versions, os.environ.get("NUMBA_BOUNDSCHECK"))

    @property
    def _stem(self) -> str:
        return f"{self.name}.{_source_stamp()}.{self.build}"

    def _file_name(self, arguments: str) -> str:
        return f"{self._stem}.{_short_hash(arguments)}.kernel"

    def read(self, arguments: str) -> bytes | None:
        """The content of the first copy that is whole."""
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / self._file_name(arguments)).read_bytes()
                content = stored[_DIGEST_BYTES:]
                if stored[:_DIGEST_BYTES] == hashlib.sha256(content).digest():
                    return content
        return None

    def write(self, arguments: str, content: bytes) -> None:
        """Where no folder takes the file, the next run compiles again."""
        for folder in _folders():
            with suppress(OSError):
                _replace(folder / self._file_name(arguments), hashlib.sha256(content).digest() + content)
                self._remove_outdated()
                return

    def _remove_outdated(self) -> None:
        """Only beside the sources, since the other folders may serve several installations."""
        for path in _BESIDE_SOURCES.glob(f"{self.name}.*.kernel"):
            if _source_stamp() not in path.name:
                with suppress(OSError):
                    path.unlink()

    def need_filling(self) -> bool:
        """Whether no folder holds this version of the kernel, and one could."""
        for folder in _folders():
            with suppress(OSError):
                if any(folder.glob(f"{self._stem}.*.kernel")):
                    return False
        return any(map(_is_writable, _folders()))


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
