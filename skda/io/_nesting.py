"""Tables that list a read more than once, at several ranks or by strata, keep one row for it."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from skda._inputs.messages import listed
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._record import Record
from skda.pp._lineage import (
    RANK_OF_COLUMN,
    RANK_OF_LETTER,
    RANKS,
    is_lineage,
    levels_of,
    lineages_of,
    split_level,
)

_STRATUM = re.compile(r"[^|]+\|([gs]__[^|]*|unclassified)")
_FUNCTION = re.compile(r"(UniRef|UN(MAPPED|INTEGRATED|GROUPED)|K\d{5}|GO:|PF\d|EC:|[\d.-]{7}|[^|]*(PWY|RXN))")
_RANK_COLUMNS = ("rank", "level", "taxlevel", "tax_rank", "taxrank", "taxonomy_lvl")
_SAMPLES_COMPARED = 200
_ROUNDING = 0.01


def drop_strata(table: FeatureTable, record: Record) -> None:
    """HUMAnN lists each gene family or pathway whole, and again split by taxon."""
    names = table.data.var_names
    stratified = np.array(["|" in name for name in names])
    wholes = {
        name.partition("|")[0]
        for name in names[stratified]
        if _STRATUM.fullmatch(name) or _FUNCTION.match(name)
    }
    if table.format != "humann" and not any(name in names and not is_lineage(name) for name in wholes):
        return
    if stratified.all():
        raise ReadError("It has only rows stratified by taxon. Give HUMAnN's full or unstratified table.")
    record.leave_out("stratified_rows", names[stratified], "rows that split a feature by taxon")
    table.keep(taxa=~stratified)


def keep_one_rank(table: FeatureTable, rank: str | None, record: Record) -> str | None:
    """Of a table that nests ranks, keep `rank`, by default species, or else the nearest one below.

    Returns the rank of the rows, if they are known to share one.
    """
    var = table.data.var
    paths = _paths(var)
    parents, ranks = _parents(paths), _own_ranks(var, paths)
    present = [name for name in RANKS if name in ranks]
    has_parents, chosen = (parents >= 0).any(), None
    if table.format == "metaphlan" and present and not has_parents:
        kept, chosen = ranks != "", present[0] if len(present) == 1 else None
    elif not (has_parents or len(present) > 1) or not (
        table.format == "metaphlan" or _counts_again(table, parents, ranks)
    ):
        return None
    elif present:
        lower = [name for name in present if RANKS.index(name) >= RANKS.index(rank or "species")]
        chosen = lower[0] if lower else present[-1]
        kept = ranks == chosen
        kept &= ~(kept[parents] & (parents >= 0))  # a domain and its kingdom are one rank here
    else:
        kept = ~np.isin(np.arange(len(paths)), parents)
    record.leave_out("other_ranks", var.index[~kept], f"rows that are not at {chosen or 'the lowest'} rank")
    table.keep(taxa=kept)
    return chosen


def _paths(var: pd.DataFrame) -> list[tuple[str, ...]]:
    """The levels in each ID or else, if no two rows share one as ASVs do, in each lineage."""
    names = list(var.index)
    if not any(is_lineage(name) or ";" in name or "|" in name for name in names):
        names = lineages_of(var)
        if len(set(names)) < len(names):
            return [()] * len(names)
    return [tuple(levels_of(name)) for name in names]


def _parents(paths: list[tuple[str, ...]]) -> np.ndarray:
    """The position of each row's nearest ancestor among the rows, or -1."""
    position = {path: j for j, path in enumerate(paths)}
    ancestors = (
        (position[path[:k]] for k in range(len(path) - 1, 0, -1) if path[:k] in position) for path in paths
    )
    return np.array([next(found, -1) for found in ancestors])


def _own_ranks(var: pd.DataFrame, paths: list[tuple[str, ...]]) -> np.ndarray:
    """Each row's rank, by a column that says so or by the prefix of its last level. Empty if unknown."""
    if columns := [name for name in var if str(name).lower() in _RANK_COLUMNS]:
        words = [str(word).lower() for word in var[columns[0]]]
    else:
        words = [split_level(path[-1])[0] if path else "" for path in paths]
    known = RANK_OF_LETTER | RANK_OF_COLUMN
    return np.array([known.get(word, "") for word in words], dtype=object)


def _counts_again(table: FeatureTable, parents: np.ndarray, ranks: np.ndarray) -> bool:
    """Whether a clade's row holds the reads of the rows below it, not just those classified no further."""
    values = sparse.csc_array(table.data.X[:_SAMPLES_COMPARED], dtype=float)
    totals = [values @ (ranks == rank) for rank in RANKS if rank in ranks]
    if any(_agree(upper, lower) for upper, lower in pairwise(totals)):
        return True
    children = np.flatnonzero(parents >= 0)
    clades, of_child = np.unique(parents[children], return_inverse=True)
    if not len(clades):
        return False
    is_clade = np.isin(np.arange(len(parents)), clades)
    if _agree(values @ (is_clade & (parents < 0)), values @ (~is_clade & (parents >= 0))):
        return True
    membership = sparse.csc_array((np.ones(len(children)), (children, of_child)), (len(parents), len(clades)))
    own, below = values[:, clades].toarray(), (values @ membership).toarray()
    slack = _ROUNDING * below + _ROUNDING**2 * own.max(axis=1, keepdims=True)
    holds, found = (own >= below - slack).all(axis=0), below.any(axis=0)
    equal = (np.abs(own - below) <= _ROUNDING * below).all(axis=0) & found
    is_tree = len(children) > len(parents) / 2
    if holds[found].sum() >= 0.9 * found.sum():
        return bool(is_tree or equal.any())
    if equal.sum() > found.sum() / 3:
        raise ReadError(
            "It is unclear which reads count twice: some rows are the sums of the rows below them, but not "
            f"{listed(table.data.var_names[clades[~holds]], 3)}. Keep only the rows of one rank."
        )
    return False


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(len(first) > 1 and first.any() and np.allclose(first, second, rtol=_ROUNDING))
