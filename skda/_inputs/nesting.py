"""Tables that list a read at several ranks, as MetaPhlAn, Kraken and LEfSe do."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from skda._inputs.lineage import (
    RANK_OF_COLUMN,
    RANK_OF_LETTER,
    RANKS,
    is_lineage,
    levels_of,
    lineages_of,
    split_level,
)
from skda._inputs.messages import listed

_RANK_COLUMNS = ("rank", "level", "taxlevel", "tax_rank", "taxrank", "taxonomy_lvl")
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
    names = list(map(str, var.index))
    in_ids = any(is_lineage(name) or ";" in name or "|" in name for name in names)
    lineages = names if in_ids else lineages_of(var)
    # Rows that share a lineage are ASVs or the like, and hold their own reads.
    are_distinct = len(set(lineages)) == len(names)
    paths = [tuple(levels_of(text)) if are_distinct else () for text in lineages]
    parents, ranks = _parents(paths), _own_ranks(var, paths)
    present = [name for name in RANKS if name in ranks]
    if is_metaphlan and present and (parents < 0).all():
        return OneRank(ranks != "", present[0] if len(present) == 1 else None)
    if not (is_metaphlan or _counts_again(sparse.csc_array(values, dtype=float), parents, ranks, var.index)):
        return OneRank(np.ones(len(names), dtype=bool))
    if not present:
        return OneRank(~np.isin(np.arange(len(names)), parents))
    lower = [name for name in present if RANKS.index(name) >= RANKS.index(rank or "species")]
    kept = ranks == (chosen := lower[0] if lower else present[-1])
    return OneRank(kept & ~(kept[parents] & (parents >= 0)), chosen)  # a domain and its kingdom are one rank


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


def _counts_again(values: Any, parents: np.ndarray, ranks: np.ndarray, names: pd.Index) -> bool:
    """Whether a clade's row holds the reads of the rows below it, not just those classified no further."""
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
    # One large group of unresolved reads can outweigh its few relatives; in a whole tree that is no chance.
    is_tree = len(children) > len(parents) / 2 and found.sum() >= 3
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
