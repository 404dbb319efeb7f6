"""The tables of `taxon_covariates`, such as DNA beside RNA, matched to the tested table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skda._arrays import Bools, Floats, Ints
from skda._inputs.table.measures import scale_of
from skda._inputs.table.pseudocount import without_pseudocounts
from skda._inputs.table.ranks import sum_groups
from skda._inputs.table.values import Table
from skda._messages import listed, warn
from skda._spelling import option


@dataclass(frozen=True)
class Companion:
    """Taxon covariates, ordered as the tested table. An absent or empty sample's size factor is NaN."""

    name: str
    table: Table
    size_factor: Floats
    has_taxon: Bools

    def summed(self, groups: Ints) -> "Companion":
        has_taxon = np.bincount(groups + 1, self.has_taxon)[1:] > 0
        return replace(self, table=Table(sum_groups(self.table, groups)), has_taxon=has_taxon)


def _positions(names: pd.Index | None, size: int, wanted: pd.Index | None, n: int, what: str) -> Ints:
    """Where each of the tested table's samples or taxa is in the other, or -1."""
    if names is None or wanted is None:
        if size != n:
            raise ValueError(f"There are {size} {what}, and the tested table has {n}.")
        return np.arange(n)
    if (places := names.get_indexer(wanted)).max() < 0:
        raise ValueError(
            f"None of the {what} ({listed(names, 3)}) is in the tested table ({listed(wanted, 3)})."
        )
    return places


def _selection(places: Ints, size: int) -> sparse.csr_array:
    found = np.flatnonzero(places >= 0)
    return sparse.csr_array((np.ones(len(found)), (found, places[found])), (len(places), size))


def _matched(name: str, other: Table, table: Table, normalise: bool) -> Companion:
    rows = _positions(other.samples, other.n, table.samples, table.n, f"samples in {name!r}")
    names, wanted = (t.taxa if t.named else None for t in (other, table))
    columns = _positions(names, len(other.taxa), wanted, len(table.taxa), f"taxa in {name!r}")
    scale = scale_of(other, None, normalise)
    size_factor = np.append(np.where(scale.empty, np.nan, scale.size_factor), np.nan)[rows]
    if (columns < 0).any():
        warn(f"Taxa that {name!r} lacks are not tested: {listed(table.taxa[columns < 0])}.")
    same_samples = np.array_equal(rows, np.arange(other.n))
    same_taxa = np.array_equal(columns, np.arange(len(other.taxa)))
    if not (same_samples and same_taxa):
        other = Table(_selection(rows, other.n) @ other.in_memory() @ _selection(columns, len(other.taxa)).T)
    return Companion(name, other, size_factor, columns >= 0)


def _named_table(X: Any, name: str, layer: str | None) -> Table:
    if not isinstance(X, AnnData):
        raise ValueError(
            f"{name!r} in {option('taxon_covariates')} would be a layer, but X is no AnnData. "
            f"Pass the table itself, as {{{name!r}: table}}."
        )
    if name == layer:
        raise ValueError(
            f"The layer {name!r} is tested, so it cannot also be in {option('taxon_covariates')}."
        )
    return Table(X.obsm[name]) if name in X.obsm and name not in X.layers else Table(X, name)


def read_companions(X: Any, table: Table, given: Any, layer: str | None, normalise: bool) -> list[Companion]:
    """Match `taxon_covariates` to `table`. `given` has tables or layer names, in a list or a mapping."""
    if given is None:
        return []
    if not isinstance(given, Mapping):
        items = given if isinstance(given, list | tuple) else [given]
        given = {item if isinstance(item, str) else f"table {k}": item for k, item in enumerate(items, 1)}
    companions = []
    for name, item in given.items():
        other = _named_table(X, item, layer) if isinstance(item, str) else Table(item)
        if normalise:
            other, _ = without_pseudocounts(other, name=repr(str(name)))
        companions.append(_matched(str(name), other, table, normalise))
    return companions
