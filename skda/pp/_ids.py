"""Naming sample and taxon IDs in messages."""

from collections.abc import Iterable

import pandas as pd


def listed(ids: Iterable[object], limit: int = 5) -> str:
    """Quote the first few IDs and count the rest."""
    names = [str(name) for name in ids]
    shown = ", ".join(
        repr(name if len(name) <= 60 else f"{name[:28]}...{name[-28:]}") for name in names[:limit]
    )
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def check_unique(ids: Iterable[object], what: str) -> None:
    """Raise a ValueError that names the IDs that occur more than once."""
    index = pd.Index(ids)
    if index.has_duplicates:
        raise ValueError(
            f"Duplicate {what}: {listed(index[index.duplicated()].unique())}. Make each one unique."
        )
