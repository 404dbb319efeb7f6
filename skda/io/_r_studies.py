"""phyloseq and (Tree)SummarizedExperiment objects, from R's files."""

import re
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skda._messages import check_unique, listed
from skda.io import _files
from skda.io import _r_format as r
from skda.io import _r_vectors as vectors
from skda.io._containers import check_ids
from skda.io._features import FeatureTable
from skda.io._files import ReadError, check_size
from skda.io._r_format import Budget, RObject
from skda.io._record import Record

#: Names of assays that are no abundances, as mia and scater give them. Orthologs and catalogs are no logs.
_TRANSFORMED = re.compile(
    r"(?<![ao])log|pseudolog|[aci]lr|rank|hellinger|standardi[sz]e|^(pa|z|vst)$", re.IGNORECASE
)
_MATRIX_CLASSES = ("dgeMatrix", "dgCMatrix", "dgRMatrix", "dgTMatrix")
#: What SciPy takes for a value that is not zero, while it builds a sparse matrix and transposes it.
_NONZERO_BYTES = 56


def is_study(item: RObject) -> bool:
    """A study is recognised by its slots, so that derived classes are read too."""
    return "otu_table" in item or ("assays" in item and "colData" in item)


def study_table(study: RObject, budget: Budget, record: Record) -> FeatureTable:
    """Factors and numbers keep their types, and text is left as text."""
    if "otu_table" in study:
        return FeatureTable(_phyloseq(study, budget, record), "phyloseq", "samples_as_rows")
    return FeatureTable(_experiment(study, budget, record), "summarized_experiment", "samples_as_rows")


def _phyloseq(study: RObject, budget: Budget, record: Record) -> AnnData:
    table = study["otu_table"]
    counts = _matrix(table, budget)
    samples, taxa = _dimnames(table, budget)
    if table["taxa_are_rows"].value[0]:
        counts = counts.T
        samples, taxa = taxa, samples
    _check_ids(samples, taxa, budget)
    obs = pd.DataFrame(index=samples)
    if "sam_data" in study:
        metadata = study["sam_data"]
        obs = _frame(metadata, vectors.row_names(metadata, budget), budget, record)
        budget.spend(16 * len(samples) * obs.shape[1])
        obs = obs.reindex(samples)
    var = pd.DataFrame(index=taxa)
    if "tax_table" in study:
        described, ranks = _dimnames(study["tax_table"], budget)
        budget.spend((vectors.COLUMN_BYTES + 16 * len(taxa)) * len(ranks))
        cells = np.array(vectors.names(study["tax_table"], budget), dtype=object)
        var = pd.DataFrame(cells.reshape(len(ranks), len(described)).T, index=described, columns=ranks)
        var = var.reindex(taxa, fill_value="")
    return AnnData(counts.tocsr(), obs=obs, var=var)


def _experiment(study: RObject, budget: Budget, record: Record) -> AnnData:
    assays = _assays(study["assays"], budget)
    transformed = [name for name in assays if _TRANSFORMED.search(name)]
    untransformed = [name for name in assays if not _TRANSFORMED.search(name)]
    if not untransformed:
        raise ReadError(f"It has no assay of counts or proportions (its assays: {listed(assays) or 'none'}).")
    main = "counts" if "counts" in assays else untransformed[0]
    record.facts["assay"] = main
    counts = _matrix(assays[main], budget).T.tocsr()
    layers = {}
    unreadable = []
    for name in untransformed:
        try:
            if name != main:
                layers[name] = _matrix(assays[name], budget).T.tocsr()
        except _NoNumbersError:
            unreadable.append(name)
    record.leave_out("assays", transformed, "the transformed assays")
    record.leave_out("assays", unreadable, "the assays that are no matrices of numbers")
    # A ranged experiment keeps its rows' names and data with the ranges.
    rows = study.attributes.get("rowRanges", study)
    named = next((rows[slot] for slot in ("partitioning", "ranges") if slot in rows), rows)
    samples = vectors.names(study["colData"]["rownames"], budget)
    taxa = vectors.names(named["NAMES"], budget) or vectors.numbered(counts.shape[1], budget)
    if not samples and counts.shape[0]:
        raise ReadError("Its samples have no names. In R, set them with colnames(x).")
    _check_ids(samples, taxa, budget)
    return AnnData(
        counts,
        obs=_frame(study["colData"]["listData"], samples, budget, record),
        var=_frame(rows["elementMetadata"]["listData"], taxa, budget, record),
        layers=layers,
    )


def _assays(holder: RObject, budget: Budget) -> dict[str, RObject]:
    """Return the assays by name. Before Bioconductor 3.10 they were kept in an environment."""
    stored = holder["data"] if "data" in holder else dict(holder[".xData"].value)[".->data"]
    matrices = r.elements(stored["listData"])
    names = vectors.names(stored["listData"]["names"], budget) or [""] * len(matrices)
    return {name or f"assay{k + 1}": matrices[k] for k, name in enumerate(names)}


class _NoNumbersError(ReadError):
    """An assay holds something else than a matrix of numbers."""


def _matrix(item: RObject, budget: Budget) -> Any:
    """A base matrix, a data frame of numbers or one of the package Matrix, as a sparse matrix."""
    if item.type == r.LIST and "row.names" in item:
        columns = [_numbers(column, budget) for column in r.elements(item)]
        budget.spend(sum(column.nbytes for column in columns))
        return _from_dense(np.column_stack(columns), budget)
    kind = vectors.class_of(item)
    is_base = item.type in (r.INTEGER, r.DOUBLE) and len(item["dim"].value) == 2
    if not is_base and kind not in _MATRIX_CLASSES:
        raise _NoNumbersError(
            f"Its abundances are of class {kind!r}, and no matrix of numbers. "
            "In R, convert them with as.matrix(), or name the assay of abundances 'counts'."
        )
    n_rows, n_columns = shape = tuple(map(int, item["dim" if is_base else "Dim"].value))
    check_size(max(shape), _files.MAX_IDS, "samples or taxa")
    budget.spend(vectors.COLUMN_BYTES + 16 * (n_rows + n_columns))
    values = _numbers(item if is_base else item["x"], budget)
    if is_base or kind == "dgeMatrix":
        return _from_dense(values.reshape(shape, order="F"), budget)
    budget.spend(_NONZERO_BYTES * len(values))
    i, j, p = (np.nan_to_num(r.floats(item[slot], budget), nan=-1).astype(np.int32) for slot in "ijp")
    if kind == "dgTMatrix":
        return sparse.coo_matrix((values, (i, j)), shape)
    matrix = (
        sparse.csc_matrix((values, i, p), shape)
        if kind == "dgCMatrix"
        else sparse.csr_matrix((values, j, p), shape)
    )
    if (np.diff(p) < 0).any():  # which SciPy checks only if there are values
        raise ValueError("its sparse matrix has indices out of order")
    matrix.check_format(full_check=True)  # indices out of range would crash the interpreter
    return matrix


def _from_dense(values: np.ndarray, budget: Budget) -> Any:
    budget.spend(_NONZERO_BYTES * int(np.count_nonzero(values)))
    return sparse.csr_matrix(values)


def _numbers(vector: RObject, budget: Budget) -> np.ndarray:
    """A factor or a text is read by its labels, never by its codes."""
    if vector.type in (r.INTEGER, r.DOUBLE, r.LOGICAL) and not vectors.inherits(vector, "factor"):
        return r.floats(vector, budget)
    labels = vectors.column(vector, budget)
    if labels is None:
        raise _NoNumbersError("A column of its abundances holds a list. In R, remove that column.")
    codes, distinct = pd.factorize(labels)
    try:
        return np.array([*map(float, distinct), np.nan])[codes]
    except ValueError as error:
        raise _NoNumbersError(f"Its abundances hold text ({error}). In R, make each a number.") from None


def _dimnames(matrix: RObject, budget: Budget) -> tuple[list[str], list[str]]:
    rows, columns = r.elements(matrix["dimnames"])
    return vectors.names(rows, budget), vectors.names(columns, budget)


def _check_ids(samples: list[str], taxa: list[str], budget: Budget) -> None:
    budget.spend(vectors.ID_BYTES * (len(samples) + len(taxa)))
    check_ids(samples, taxa)


def _frame(columns: RObject, index: list[str], budget: Budget, record: Record) -> pd.DataFrame:
    names, values = vectors.plain_columns(columns, len(index), budget, record)
    check_unique(names, "column names")
    frame = pd.DataFrame(dict(enumerate(values)), index=pd.Index(index, dtype=object))
    return frame.set_axis(pd.Index(names, dtype=object), axis=1)
