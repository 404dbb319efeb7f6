"""Tables that list a read at several ranks, as MetaPhlAn, Kraken and LEfSe do."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from skda._inputs.table.lineage import (
    RANK_OF_COLUMN,
    RANK_OF_LETTER,
    RANKS,
    is_lineage,
    levels_of,
    lineages_of,
    split_level,
)
from skda._messages import listed

_RANK_COLUMNS = ("rank", "level", "taxlevel", "tax_rank", "taxrank", "taxonomy_lvl")
_OTHER_SEPARATOR = re.compile(r"(?:Bacteria|Archaea)(\s*[./,>]\s*)")
SAMPLES_COMPARED = 50
_ROUNDING = 0.01


class OneRank(NamedTuple):
    """The taxa that count each read once, and their rank if they are known to share one."""

    kept: np.ndarray
    rank: str | None = None


def one_rank(var: pd.DataFrame, values: Any, rank: str | None, *, is_metaphlan: bool = False) -> OneRank:
    """Of a table that nests ranks, choose `rank`, by default species, or else the nearest one below.

    `values` are the abundances of a few samples. Any other table is kept whole.
    """
    paths = _paths(var)
    if not any(paths) and not any(str(name).lower() in _RANK_COLUMNS for name in var):
        return OneRank(np.ones(len(var), dtype=bool))
    # QIIME 2 pads the lineages of reads classified no further, which makes them look like their own totals.
    is_padded = not is_metaphlan and bool((_parents(paths) < 0).all())
    paths = list(map(_unpadded, paths)) if is_padded else paths
    parents = _parents(paths)
    ranks = _row_ranks(var, paths)
    present = [name for name in RANKS if name in ranks]
    if is_metaphlan and present and (parents < 0).all():
        return OneRank(ranks != "", present[0] if len(present) == 1 else None)
    values = sparse.csc_array(values, dtype=float)
    has_ranks_alone = all(len(path) < 2 for path in paths)
    is_nested = (
        is_metaphlan
        or (has_ranks_alone and _ranks_have_equal_totals(values, ranks))
        or _clades_include_children(values, parents, var.index, is_padded)
    )
    if not is_nested:
        return OneRank(np.ones(len(var), dtype=bool))
    if not present:
        is_leaf = ~np.isin(np.arange(len(var)), parents)
        return OneRank(is_leaf)
    wanted = rank if rank and rank in RANKS else "species"
    lower = [name for name in present if RANKS.index(name) >= RANKS.index(wanted)]
    chosen = lower[0] if lower else present[-1]
    is_at_rank = ranks == chosen
    # A domain and its kingdom have one rank, and only the upper one is kept.
    parent_is_at_rank = is_at_rank[parents] & (parents >= 0)
    return OneRank(is_at_rank & ~parent_is_at_rank, chosen)


def parents_of(var: pd.DataFrame) -> np.ndarray:
    """The position of each taxon's nearest ancestor among the taxa, or -1."""
    return _parents(_paths(var))


def _paths(var: pd.DataFrame) -> list[tuple[str, ...]]:
    """Each taxon's levels, from its ID, a lineage column or rank columns."""
    names = list(map(str, var.index))
    columns = [name for name in var if str(name).lower() in RANK_OF_COLUMN]
    has_levels = any(";" in name or "|" in name for name in names)
    if not has_levels and (other := next(filter(None, map(_OTHER_SEPARATOR.match, names)), None)):
        paths = [tuple(name.split(other[1])) for name in names]
    elif has_levels or any(map(is_lineage, names)):
        paths = [tuple(levels_of(name)) for name in names]
    elif len(columns) > 1:
        paths = list(map(tuple, var[columns].astype(object).fillna("").astype(str).to_numpy()))
    else:
        paths = [tuple(levels_of(text)) if text else () for text in lineages_of(var)]
    # Rows that share a lineage are ASVs or the like, and hold their own reads.
    return paths if len(set(paths)) == len(paths) else [()] * len(paths)


def _unpadded(path: tuple[str, ...]) -> tuple[str, ...]:
    while path and split_level(path[-1])[1] in ("", "NA"):
        path = path[:-1]
    return path


def _parents(paths: list[tuple[str, ...]]) -> np.ndarray:
    """The position of each row's nearest ancestor among the rows, or -1."""
    position = {path: j for j, path in enumerate(paths)}
    ancestors = (
        (position[path[:k]] for k in range(len(path) - 1, 0, -1) if path[:k] in position) for path in paths
    )
    return np.array([next(found, -1) for found in ancestors])


def _row_ranks(var: pd.DataFrame, paths: list[tuple[str, ...]]) -> np.ndarray:
    """Each row's rank, by a column that says so or by the prefix of its last level. Empty if unknown."""
    if columns := [name for name in var if str(name).lower() in _RANK_COLUMNS]:
        words = [str(word).lower() for word in var[columns[0]]]
    else:
        words = [split_level(path[-1])[0] if path else "" for path in paths]
    known = RANK_OF_LETTER | RANK_OF_COLUMN
    return np.array([known.get(word, "") for word in words], dtype=object)


def _ranks_have_equal_totals(values: Any, ranks: np.ndarray) -> bool:
    """Whether the rows of one rank sum to the same as the more numerous rows of the next."""
    rows = [ranks == rank for rank in RANKS if rank in ranks]
    return any(a.sum() < b.sum() and _agree(values @ a, values @ b) for a, b in pairwise(rows))


def _clades_include_children(values: Any, parents: np.ndarray, names: pd.Index, is_padded: bool) -> bool:
    """Whether a clade's row holds the reads of the rows below it, not just those classified no further."""
    children = np.flatnonzero(parents >= 0)
    clades, of_child = np.unique(parents[children], return_inverse=True)
    if not len(clades):
        return False
    is_clade = np.isin(np.arange(len(parents)), clades)
    has_branches = len(children) > len(clades)
    if is_padded and not has_branches:
        return False
    is_root = is_clade & (parents < 0)
    is_leaf = ~is_clade & (parents >= 0)
    if _agree(values @ is_root, values @ is_leaf):
        return True
    membership = sparse.csc_array((np.ones(len(children)), (children, of_child)), (len(parents), len(clades)))
    listed_reads = values[:, clades].toarray()
    below = (values @ membership).toarray()
    slack = _ROUNDING * below + _ROUNDING**2 * listed_reads.max(axis=1, keepdims=True)
    holds = (listed_reads >= below - slack).all(axis=0)
    found = below.any(axis=0)
    equal = (np.abs(listed_reads - below) <= _ROUNDING * below).all(axis=0) & found
    # One large group of unresolved reads can outweigh its few relatives by chance, but not all over a tree.
    fewest = 1 if "|" in str(names[children[0]]) else 2  # bars are MetaPhlAn's and Kraken's spelling
    is_tree = not is_padded and len(children) > len(parents) / 2 and found.sum() >= fewest
    if holds[found].sum() >= 0.9 * found.sum():
        return bool(is_tree or equal.sum() > found.sum() / 3)
    if equal.sum() > found.sum() / 3:
        raise ValueError(
            "It is unclear which reads count twice: some rows are the sums of the rows below them, but not "
            f"{listed(names[clades[~holds]], 3)}. Keep only the rows of one rank."
        )
    return False


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(len(first) > 1 and first.any() and np.allclose(first, second, rtol=_ROUNDING))
