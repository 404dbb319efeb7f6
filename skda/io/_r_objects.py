"""Choosing an object of an R file, and reading a plain matrix or data frame as a worksheet is read."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skda._inputs.metadata.labels import label
from skda._messages import listed
from skda._spelling import option
from skda.io import _r_format as r
from skda.io import _r_vectors as vectors
from skda.io._features import FeatureTable
from skda.io._files import ReadError, Source, parsing
from skda.io._r_format import Budget, RObject
from skda.io._r_studies import is_study, study_table
from skda.io._record import Record
from skda.io._rows import Page, Row

_CHOOSING_OPTIONS = {"table": "sheet", "metadata": "metadata_sheet"}


def is_r_file(source: Source) -> bool:
    return source.read(4).startswith((r.RDS, r.WORKSPACE))


def r_content(source: Source, size: int, role: str, name: str | None, record: Record) -> FeatureTable | Page:
    """The object called `name`, or the only one that fits `role`. `size` is the file's on disk."""
    budget = Budget(size)
    with parsing("R data"):
        objects = _objects(r.parse(_unpacked(source, budget), budget), budget)
        chosen = _choose(objects, role, name)
        if chosen:
            record.facts[f"{role}_sheet"] = chosen
        if role == "table":
            record.leave_out(
                "r_objects", [other for other in objects if other != chosen], "the other R objects"
            )
        if is_study(objects[chosen]):
            return study_table(objects[chosen], budget, record)
        return _page(objects[chosen], budget, record)


def _unpacked(source: Source, budget: Budget) -> bytearray:
    data = bytearray()
    with source.open() as stream:
        while block := stream.read(2**18):
            budget.spend(len(block) * 9 // 8)  # A bytearray grows ahead by an eighth.
            data += block
    return data


def _objects(saved: dict[str, RObject], budget: Budget) -> dict[str, RObject]:
    """A named list that was saved alone is taken as a workspace."""
    alone = saved.get("", r.NULL)
    if vectors.class_of(alone) == "list" and "names" in alone:
        return dict(zip(vectors.names(alone["names"], budget), r.elements(alone), strict=True))
    return saved


def _is_frame(item: RObject) -> bool:
    return item.type == r.LIST and "row.names" in item


def _is_plain_table(item: RObject) -> bool:
    is_matrix = item.type in (r.INTEGER, r.DOUBLE, r.TEXT) and len(item["dim"].value) == 2
    return is_matrix or _is_frame(item)


def _choose(objects: dict[str, RObject], role: str, name: str | None) -> str:
    """A whole study comes before plain tables, which are often its parts."""
    studies = [key for key, item in objects.items() if is_study(item) and role == "table"]
    tables = [key for key, item in objects.items() if _is_plain_table(item)]
    if not studies and not tables:
        classes = listed(dict.fromkeys(map(vectors.class_of, objects.values()))) or "none"
        kinds = "phyloseq object, SummarizedExperiment, matrix" if role == "table" else "matrix"
        raise ReadError(
            f"It holds no {kinds} or data frame (its classes: {classes}). "
            'In R, save one with saveRDS(as.matrix(x), "table.rds").'
        )
    if name is not None and "" not in objects:
        if name not in (*studies, *tables):
            raise ReadError(f"It has no table called {name!r}. It has {listed([*studies, *tables], 20)}.")
        return name
    if len(candidates := studies or tables) > 1:
        way = 'In R, save one alone with saveRDS(x, "table.rds").'
        if role in _CHOOSING_OPTIONS:
            way = f"Choose one with {option(_CHOOSING_OPTIONS[role])}."
        raise ReadError(
            f"It holds several {'studies' if studies else 'tables'}: {listed(candidates, 20)}. {way}"
        )
    return candidates[0]


def _page(table: RObject, budget: Budget, record: Record) -> Page:
    """The cells that R's write.csv would write, so that every layout of a text file is recognised."""
    if _is_frame(table):
        ids = vectors.row_names(table, budget)
        header, columns = vectors.plain_columns(table, len(ids), budget, record)
        cells = np.array([_as_text(values, budget) for values in columns]).reshape(len(header), len(ids))
    else:
        n_rows, n_columns = map(int, table["dim"].value)
        cells = _as_text(vectors.column(table, budget), budget).reshape(n_columns, n_rows)
        of_rows, of_columns = r.elements(table["dimnames"]) or (r.NULL, r.NULL)
        ids = vectors.names(of_rows, budget) or vectors.numbered(n_rows, budget)
        header = vectors.names(of_columns, budget) or vectors.numbered(n_columns, budget, "V")
    if cells.shape != (len(header), len(ids)):
        raise ValueError("its names do not match its size")
    return Page(partial(_rows, header, ids, cells.T), format="r_table")


def _as_text(values: Any, budget: Budget) -> np.ndarray:
    budget.spend(24 * len(values))
    codes, distinct = pd.factorize(values)
    budget.spend(r.TEXT_BYTES * len(distinct))
    missing = "NA" if values.dtype == float else ""  # An empty cell could pass for a zero.
    texts = [*map(label, distinct.tolist()), missing]
    # A factor stores a label once, but whatever reads the page meets it in every cell.
    budget.spend(int(np.array(list(map(len, texts)))[codes].sum()))
    return np.array(texts, dtype=object)[codes]


def _rows(header: list[str], ids: list[str], cells: np.ndarray) -> Iterator[Row]:
    yield Row(1, ["", *header])
    for k, name in enumerate(ids):
        yield Row(k + 2, [name, *cells[k].tolist()])
