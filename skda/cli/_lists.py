"""Options that take several names."""

import re
from collections.abc import Collection
from os.path import isfile
from typing import Any

from typer.core import TyperCommand

_LIST_OPTIONS = ("--covariates", "--spike-in")
_SEPARATING_COMMA = re.compile(r",(?![^()]*\))")


class ListCommand(TyperCommand):
    """Reads ``--covariates age sex`` as the option given twice, and keeps the words as typed."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["typed"] = list(args)
        spread: list[str] = []
        option = None
        for word in args:
            if word.startswith("-"):
                option = next((name for name in _LIST_OPTIONS if name == word.partition("=")[0]), None)
            elif option and spread[-1] != option and not isfile(word):  # a file is the table
                spread.append(option)
            spread.append(word)
        return super().parse_args(ctx, spread)


def split_names(values: list[str] | None, known: Collection[str]) -> list[str] | None:
    """Split at commas and spaces, except within a known name or a formula."""
    names = []
    for value in values or ():
        for part in [value] if value in known else map(str.strip, _SEPARATING_COMMA.split(value)):
            words = part.split()
            names += words if part not in known and all(word in known for word in words) else [part]
    return [name for name in names if name not in ("+", "~")] or None
