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
from skda.io._containers import check_ids
from skda.io._features import FeatureTable
from skda.io._files import ReadError, Source, check_size, parsing
from skda.io._r_format import RObject
from skda.io._record import Record
from skda.io._rows import normalised

_SAVE_IT = 'In R, write the one to analyse with saveRDS(x, "study.rds").'
_BASIC_CLASSES = {r.LIST: "list", r.TEXT: "character", r.CLOSURE: "function", r.LOGICAL: "logical"}
#: Names of assays that are no abundances, as mia and scater give them.
_TRANSFORMED = re.compile(r"log|[aci]lr|rank|hellinger|standardi[sz]e|^(pa|z|vst)$", re.IGNORECASE)


def is_r_file(source: Source) -> bool:
    return source.read(4).startswith((r.RDS, r.WORKSPACE))


def r_table(source: Source, record: Record) -> FeatureTable:
    """The file's one study. Factors and numbers keep their types, and text is left as text."""
    with parsing("R data"):
        study = _only_study(r.parse(source.read()), record)
        if "otu_table" in study:
            return FeatureTable(_phyloseq(study, record), "phyloseq", "samples_as_rows")
        return FeatureTable(_experiment(study, record), "summarized_experiment", "samples_as_rows")


def _class_of(item: RObject) -> str:
    if "class" in item:
        return item["class"].value[0]
    return "matrix" if "dim" in item else _BASIC_CLASSES.get(item.type, "vector")


def _only_study(objects: dict[str, RObject], record: Record) -> RObject:
    """Return the file's one study. It is recognised by its slots, so that derived classes are read too."""
    studies = [
        name
        for name, item in objects.items()
        if "otu_table" in item or ("assays" in item and "colData" in item)
    ]
    if len(studies) > 1:
        raise ReadError(f"It holds several studies: {listed(studies)}. {_SAVE_IT}")
    if not studies:
        classes = listed(dict.fromkeys(map(_class_of, objects.values()))) or "none"
        raise ReadError(
            f"It holds no phyloseq or SummarizedExperiment object (its classes: {classes}). {_SAVE_IT} "
            "Write a plain table with write.csv()."
        )
    record.leave_out("r_objects", [name for name in objects if name != studies[0]], "the other R objects")
    return objects[studies[0]]


def _phyloseq(study: RObject, record: Record) -> AnnData:
    table = study["otu_table"]
    counts = _matrix(table)
    samples, taxa = map(_names, table["dimnames"].value)
    if table["taxa_are_rows"].value[0]:
        counts = counts.T
        samples, taxa = taxa, samples
    check_ids(samples, taxa)
    obs = pd.DataFrame(index=samples)
    if "sam_data" in study:
        metadata = study["sam_data"]
        obs = _frame(metadata, _row_names(metadata), record).reindex(samples)
    var = pd.DataFrame(index=taxa)
    if "tax_table" in study:
        described, ranks = map(_names, study["tax_table"]["dimnames"].value)
        cells = np.array(_names(study["tax_table"]), dtype=object).reshape(len(ranks), len(described))
        var = pd.DataFrame(cells.T, index=described, columns=ranks).reindex(taxa, fill_value="")
    return AnnData(counts.tocsr(), obs=obs, var=var)


def _experiment(study: RObject, record: Record) -> AnnData:
    assays = _assays(study["assays"])
    usable = [name for name in assays if not _TRANSFORMED.search(name)]
    if not usable:
        raise ReadError(f"It has no assay of counts or proportions (its assays: {listed(assays) or 'none'}).")
    main = "counts" if "counts" in usable else usable[0]
    record.facts["assay"] = main
    record.leave_out("assays", [name for name in assays if name not in usable], "the transformed assays")
    # A ranged experiment keeps its rows' names and data with the ranges.
    rows = study.attributes.get("rowRanges", study)
    named = next((rows[slot] for slot in ("partitioning", "ranges") if slot in rows), rows)
    counts = _matrix(assays[main]).T.tocsr()
    samples = _names(study["colData"]["rownames"])
    taxa = _names(named["NAMES"]) or [str(k + 1) for k in range(counts.shape[1])]
    if not samples and counts.shape[0]:
        raise ReadError("Its samples have no names. In R, set them with colnames(x).")
    check_ids(samples, taxa)
    return AnnData(
        counts,
        obs=_frame(study["colData"]["listData"], samples, record),
        var=_frame(rows["elementMetadata"]["listData"], taxa, record),
        layers={name: _matrix(assays[name]).T.tocsr() for name in usable if name != main},
    )


def _assays(holder: RObject) -> dict[str, RObject]:
    """Return the assays by name. Before Bioconductor 3.10 they were kept in an environment."""
    stored = holder["data"] if "data" in holder else dict(holder[".xData"].value)[".->data"]
    matrices = stored["listData"]
    names = _names(matrices["names"]) or [""] * len(matrices.value)
    return {name or f"assay{k + 1}": matrices.value[k] for k, name in enumerate(names)}


def _matrix(item: RObject) -> Any:
    """A base matrix, a data frame of numbers or one of the package Matrix, as a sparse matrix."""
    kind = _class_of(item)
    if kind == "data.frame":
        return sparse.csr_matrix(np.column_stack([r.floats(column) for column in item.value]))
    is_base = item.type in (r.INTEGER, r.DOUBLE) and "dim" in item
    if not is_base and kind not in ("dgeMatrix", "dgCMatrix", "dgRMatrix", "dgTMatrix"):
        raise ReadError(f"Its abundances are of class {kind!r}. In R, convert them with as.matrix().")
    shape = tuple(map(int, item["dim" if is_base else "Dim"].value))
    check_size(max(shape), _files.MAX_IDS, "samples or taxa")
    values = r.floats(item if is_base else item["x"])
    if is_base or kind == "dgeMatrix":
        return sparse.csr_matrix(values.reshape(shape, order="F"))
    i, j, p = (np.array(item[slot].value, dtype=np.int32) for slot in "ijp")
    if kind == "dgTMatrix":
        return sparse.coo_matrix((values, (i, j)), shape)
    matrix = (
        sparse.csc_matrix((values, i, p), shape)
        if kind == "dgCMatrix"
        else sparse.csr_matrix((values, j, p), shape)
    )
    matrix.check_format(full_check=True)  # indices out of range would crash the interpreter
    return matrix


def _names(vector: RObject) -> list[str]:
    return ["" if text is None else normalised(str(text)) for text in vector.value]


def _row_names(frame: RObject) -> list[str]:
    """R writes the numbers 1 to n as NA and n."""
    names = frame["row.names"]
    if names.type == r.INTEGER and len(names.value) == 2 and names.value[0] == r.NA_INTEGER:
        check_size(n := abs(int(names.value[1])), _files.MAX_IDS, "samples or taxa")
        return [str(k + 1) for k in range(n)]
    return _names(names)


def _frame(columns: RObject, index: list[str], record: Record) -> pd.DataFrame:
    names = _names(columns["names"])
    found = [_column(column) for column in columns.value]
    plain = [k for k, values in enumerate(found) if values is not None and len(values) == len(index)]
    nested = [name for k, name in enumerate(names) if found[k] is None or len(found[k]) != len(index)]
    record.leave_out("nested_columns", nested, "the columns that hold lists or tables")
    frame = pd.DataFrame({k: found[k] for k in plain}, index=pd.Index(index, dtype=object))
    check_unique(names := [names[k] for k in plain], "column names")
    return frame.set_axis(pd.Index(names, dtype=object), axis=1)


def _column(vector: RObject) -> Any:
    """Convert an R vector to a column, or return None if it is a list or a table."""
    classes = vector["class"].value
    if vector.type == r.TEXT:
        return np.array([None if text is None else normalised(text) for text in vector.value], dtype=object)
    if vector.type not in (r.LOGICAL, r.INTEGER, r.DOUBLE):
        return None
    values = r.floats(vector)
    is_whole = not np.isnan(values).any()
    if "factor" in classes:
        return _factor(values - 1, vector["levels"].value, ordered="ordered" in classes)
    if vector.type == r.LOGICAL:
        return values.astype(bool) if is_whole else _factor(values, ["FALSE", "TRUE"], ordered=False)
    if "Date" in classes or "POSIXct" in classes:  # as text, which h5ad can store
        times = pd.to_datetime(values, unit="D" if "Date" in classes else "s").floor("s")
        return times.astype(str).where(times.notna()).to_numpy(dtype=object)
    if "integer64" in classes:
        whole = vector.value.view(">i8")
        return np.where(whole == np.iinfo(np.int64).min, np.nan, whole)
    return values.astype(np.int64) if vector.type == r.INTEGER and is_whole else values


def _factor(codes: np.ndarray, levels: list[str | None], ordered: bool) -> pd.Categorical:
    labels = np.array([*(level and normalised(level) for level in levels), None], dtype=object)
    categories = [label for label in dict.fromkeys(labels) if label is not None]
    return pd.Categorical(labels[np.nan_to_num(codes, nan=-1).astype(int)], categories, ordered)
