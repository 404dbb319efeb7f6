"""Where compiled kernels are kept between runs.

numba's own cache passes over a folder that it cannot write to, fails for good on a truncated
file, and misses a change to a part that a kernel takes from another file. This one mends those.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching, config
from numba.core.runtime import rtsys


@cache
def _source_stamp() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


def _folder(locator: type) -> type:
    """numba's cache in the one folder that `locator` names, whether or not it is writable."""

    class Locator(locator):
        @classmethod
        def from_function(cls, function: Callable[..., Any], file: str) -> Any:
            return cls(function, file)

        def get_source_stamp(self) -> bytes:
            return _source_stamp()

    class Implementation(caching.CompileResultCacheImpl):
        _locator_classes = [Locator]  # noqa: RUF012

    class Folder(caching.FunctionCache):
        _impl_class = Implementation

    return Folder


# These end in "CacheLocator" and, before numba 0.62, began with an underscore.
_CHOSEN, _BESIDE_SOURCE, _USERS = (
    _folder(next(known for known in caching.CacheImpl._locator_classes if name in known.__name__))
    for name in ("UserProvided", "InTree", "UserWide")
)


class KernelCache(caching.NullCache):
    """Loads from the first folder that holds the kernel whole, and saves to the first that takes it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        chosen = config.CACHE_DIR  # type: ignore[attr-defined]
        self.folders = [(_CHOSEN if chosen else _BESIDE_SOURCE)(function), _USERS(function)]

    def load_overload(self, signature: Any, context: Any) -> Any:
        # `load_overload` would first import all that compiling needs, which takes a third of a second.
        rtsys.initialize(context)
        for folder in self.folders:
            try:
                if (compiled := folder._load_overload(signature, context)) is not None:
                    return compiled
            except Exception:  # unpickling a damaged file can raise nearly anything
                with suppress(OSError):
                    folder.flush()
        return None

    def needs_filling(self) -> bool:
        """Whether no folder holds this version of the kernel, and one could."""
        writable = False
        for folder in self.folders:
            with suppress(Exception):
                if folder._cache_file._load_index():
                    return False
            with suppress(OSError):
                folder._impl.locator.ensure_cache_path()
                writable = True
        return writable

    def save_overload(self, signature: Any, compiled: Any) -> None:
        for folder in self.folders:
            with suppress(OSError):
                return folder.save_overload(signature, compiled)
