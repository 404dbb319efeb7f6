"""Messages name a parameter as their reader would write it: in Python, or as an option of the command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: Takes a parameter's name, and its value or `...` for none.
Spelling = Callable[[str, object], str]


def in_python(name: str, value: object) -> str:
    return name if value is ... else f"{name}={value!r}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=in_python)


def option(name: str, value: object = ...) -> str:
    """``option("drop_unmatched", True)`` is ``drop_unmatched=True``, or ``--drop-unmatched``."""
    return _spelling.get()(name, value)


@contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    """Within this block, `option` writes parameters in this way."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
