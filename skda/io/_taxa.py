"""What in an oriented table is a taxon, so that only abundances count, and each read once."""

import re

import numpy as np
from anndata import AnnData
from scipy import sparse

from skda._inputs.sheet.numerals import is_number
from skda._inputs.table.lineage import RANK_OF_COLUMN, RANKS, is_lineage, rank_table
from skda._inputs.table.nesting import SAMPLES_COMPARED, _parents, _paths, one_rank
from skda._inputs.table.values import check_abundances
from skda._messages import listed
from skda.io._columns import Conventions, storable, stored_columns, typed_columns
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._names import ANNOTATIONS, SAMPLE_FACT, are_taxa, plain_name
from skda.io._record import Record

_STRATUM = re.compile(r"[^|]+\|([gs]__[^|]*|unclassified)")
_FUNCTION = re.compile(r"(UniRef|UN(MAPPED|INTEGRATED|GROUPED)|K\d{5}|GO:|PF\d|EC:|[\d.-]{7}|[^|]*(PWY|RXN))")


def keep_taxa(table: FeatureTable, named: set[str], rank: str | list[str] | None, record: Record) -> None:
    """`named` are the metadata's columns, as plain names."""

    def leave_out(key: str, unwanted: np.ndarray, why: str) -> None:
        record.leave_out(key, table.data.var_names[unwanted], why)
        table.keep(taxa=~unwanted)

    is_named = np.array([plain_name(name) in named for name in table.data.var_names])
    leave_out("table_columns", is_named, "the table's own copies of metadata columns")
    if table.format != "h5ad":  # whose counts may be in a layer
        check_abundances(table.data.X, table.data.obs_names, table.data.var_names)
    leave_out("stratified_rows", _strata(table), "rows that split a feature by taxon")
    _count_once(table, rank, record)


def _count_once(table: FeatureTable, rank: str | list[str] | None, record: Record) -> None:
    """Of a table that nests ranks keep one or, for a list of ranks to test, each read at its lowest."""
    data, wanted = table.data, rank
    parents = np.full(data.n_vars, -1)
    if isinstance(wanted, list):
        parents = _parents(_paths(data.var))
        # Where rows have no lineages, a rank cannot be summed from a lower one.
        wanted = max([*wanted, "species"] if parents.max() >= 0 else wanted, key=RANKS.index, default=None)
    chosen = one_rank(data.var, data.X[:SAMPLES_COMPARED], wanted, is_metaphlan=table.format == "metaphlan")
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
    """HUMAnN lists each gene family or pathway whole, and again split by taxon."""
    names = table.data.var_names
    split = np.array(["|" in name for name in names], dtype=bool)
    wholes = {
        name.partition("|")[0] for name in names[split] if _STRATUM.fullmatch(name) or _FUNCTION.match(name)
    }
    if table.format == "humann" and split.all():
        raise ReadError("It has only rows stratified by taxon. Give HUMAnN's full or unstratified table.")
    return split & (
        table.format == "humann" or any(name in names and not is_lineage(name) for name in wholes)
    )


def describe_axes(table: FeatureTable, named: set[str], conventions: Conventions, record: Record) -> None:
    """Type the text that came with the table, and put a column per known rank first in ``var``."""
    data = table.data
    if table.format == "h5ad":
        marked = list(data.uns.get("skda_read", {}).get("as_written", ()))
        data.obs = stored_columns(data.obs, marked, conventions, record)
        return
    if not sparse.issparse(data.X):  # a sheet, in which skda told text from abundances
        _report_facts(table, [name for name in data.obs if plain_name(name) not in named], record)
        others = [name for name in data.var if name.lower() not in ANNOTATIONS]
        record.leave_out("text_columns", others, "of the abundances the columns that describe taxa")
    data.obs = typed_columns(data.obs, conventions, record, table.page, {})
    var = storable(data.var.astype("category"), record)
    data.var = rank_table(var).join(var[[name for name in var if name.lower() not in RANK_OF_COLUMN]])


def _report_facts(table: FeatureTable, facts: list[str], record: Record) -> None:
    has_text = not all(map(is_number, filter(None, table.data.obs[facts].to_numpy().ravel())))
    if has_text and not are_taxa(table.data.var_names):
        # Beside such text, a weight or a score would pass for a taxon.
        raise ReadError(
            f"It has sample information that is not abundances: {listed(facts)}. "
            "Move all sample information to the metadata file."
        )
    if facts:
        is_expected = table.corner == "index" or all(map(SAMPLE_FACT.fullmatch, facts))
        say = record.notes.append if is_expected else record.warn
        say(f"Read as sample information, not as taxa: {listed(facts, 20)}.")
