"""Selecting the taxa of an oriented table, so that only abundances remain and each read counts once."""

import re

import numpy as np
from anndata import AnnData
from scipy import sparse

from skda._inputs.metadata.numbers import is_number
from skda._inputs.metadata.order import with_text_restored
from skda._inputs.table.lineage import RANK_OF_COLUMN, RANKS, is_lineage, rank_table
from skda._inputs.table.nesting import SAMPLES_COMPARED, one_rank, parents_of
from skda._inputs.table.values import check_abundances
from skda._messages import listed
from skda._spelling import option
from skda.io._columns import Conventions, storable, typed_columns
from skda.io._copies import Namesakes
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._matrix import how_to_split
from skda.io._names import ANNOTATIONS, METADATA_NAME, are_taxa
from skda.io._orientation import sums_to_whole
from skda.io._record import Record

_TYPED_FORMATS = ("h5ad", "phyloseq", "summarized_experiment")
_STRATUM = re.compile(r"[^|]+\|([gs]__[^|]*|unclassified)")
_FUNCTION = re.compile(r"(UniRef|UN(MAPPED|INTEGRATED|GROUPED)|K\d{5}|GO:|PF\d|EC:|[\d.-]{7}|[^|]*(PWY|RXN))")


def keep_taxa(table: FeatureTable, rank: str | list[str] | None, record: Record) -> None:
    """Drop features that are not taxa or that count reads twice, and put a column per rank first in `var`."""
    if table.format != "h5ad":  # whose counts may be in a layer
        check_abundances(table.data.X, table.data.obs_names, table.data.var_names)
    strata = _strata(table)
    record.leave_out("stratified_rows", table.data.var_names[strata], "rows that split a feature by taxon")
    table.keep(taxa=~strata)
    _count_once(table, rank, record)
    if table.format != "h5ad":
        var = storable(table.data.var.astype("category"), record)
        table.data.var = rank_table(var).join(
            var[[name for name in var if name.lower() not in RANK_OF_COLUMN]]
        )


def _count_once(table: FeatureTable, rank: str | list[str] | None, record: Record) -> None:
    """Of a table that nests ranks keep one or, for a list of ranks to test, each read at its lowest."""
    data = table.data
    wanted = rank
    parents = np.full(data.n_vars, -1)
    if isinstance(wanted, list):
        parents = parents_of(data.var)
        # Where rows have no lineages, a rank cannot be summed from a lower one.
        ranks = ["species"] if parents.max() >= 0 else []
        wanted = max([*ranks, *(name for name in wanted if name in RANKS)], key=RANKS.index, default=None)
    lists_clades = table.format in ("metaphlan", "kraken")
    chosen = one_rank(data.var, data.X[:SAMPLES_COMPARED], wanted, is_metaphlan=lists_clades)
    kept = chosen.kept
    if parents.max() >= 0 and not kept.all():
        kept = kept | _keep_unresolved_reads(data, parents, kept)
    if chosen.rank:
        record.facts["rank"] = chosen.rank
    record.leave_out(
        "other_ranks", data.var_names[~kept], f"rows that are not at {chosen.rank or 'the lowest'} rank"
    )
    table.keep(taxa=kept)


def _keep_unresolved_reads(data: AnnData, parents: np.ndarray, lowest: np.ndarray) -> np.ndarray:
    """Leave in each clade above `lowest` the reads that were classified no further. Tell which have any."""
    is_above = ~lowest
    for _ in RANKS:
        is_above &= (parents < 0) | is_above[parents]
    children = np.flatnonzero(parents >= 0)
    is_above &= (parents >= 0) | np.isin(np.arange(data.n_vars), parents)  # UNCLASSIFIED is no clade
    members = sparse.csc_array((np.ones(len(children)), (children, parents[children])), (data.n_vars,) * 2)
    values = data.X.toarray() if sparse.issparse(data.X) else data.X
    whole = values[:, is_above]
    rest = whole - values @ members[:, is_above]
    is_counts = (whole == whole.round()).all(axis=1, keepdims=True)
    rounding = np.where(is_counts, 0, 1e-3 * whole + 1e-6 * values.max(axis=1, keepdims=True))
    values[:, is_above] = np.where(rest > rounding, rest, 0)
    data.X = sparse.csr_matrix(values) if sparse.issparse(data.X) else values
    return is_above & values.any(axis=0)


def _strata(table: FeatureTable) -> np.ndarray:
    """Mark HUMAnN's stratified rows, which repeat a gene family or pathway split by taxon."""
    names = table.data.var_names
    split = np.array(["|" in name for name in names], dtype=bool)
    wholes = {
        name.partition("|")[0] for name in names[split] if _STRATUM.fullmatch(name) or _FUNCTION.match(name)
    }
    if split.all():  # HUMAnN's stratified table, which has no wholes
        return ~split
    lists_wholes = table.format == "humann" or any(name in names and not is_lineage(name) for name in wholes)
    return split & lists_wholes


def describe_samples(table: FeatureTable, named: Namesakes, conventions: Conventions, record: Record) -> None:
    """Type the sample information that came with the table."""
    data = table.data
    if table.format in _TYPED_FORMATS:
        data.obs = with_text_restored(data.obs, data.uns).copy()
        for name in data.obs:
            data.obs[name] = conventions.without_codes(data.obs[name])
    else:
        if not sparse.issparse(data.X):  # a sheet, in which skda told text from abundances
            _report_metadata(table, [name for name in data.obs if name not in named.cells], record)
            others = [name for name in data.var if name.lower() not in ANNOTATIONS]
            if others:
                record.left_out["text_columns"] = others
                record.notes.append(f"Read as descriptions of the taxa, not as samples: {listed(others)}.")
        data.obs = storable(typed_columns(data.obs, conventions, table.separator, {}, record), record)


def _report_metadata(table: FeatureTable, metadata_names: list[str], record: Record) -> None:
    guessed = [name for name in metadata_names if name not in table.declared_metadata]
    text = [name for name in guessed if not all(map(is_number, filter(None, table.data.obs[name])))]
    is_split = (
        table.declared_metadata or are_taxa(table.data.var_names) or sums_to_whole(table.data.X, axis=1)
    )
    if text and not is_split:
        is_guess = record.facts["orientation_source"] == "text"
        other_way = f" If the text describes taxa instead, set {option('orientation')}." if is_guess else ""
        raise ReadError(
            f"It has sample information that is not abundances: {listed(text)}. A weight or a score beside "
            f"it would pass for a taxon, so {how_to_split()} "
            f"The numbers start with {listed(table.data.var_names, 10)}.{other_way}"
        )
    if metadata_names:
        is_expected = table.corner == "index" or all(map(METADATA_NAME.fullmatch, guessed))
        say = record.notes.append if is_expected else record.warn
        say(f"Read as sample information, not as taxa: {listed(metadata_names, 20)}.")
