"""Deciding whether a table's rows or its columns are the samples."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from skda._inputs.table.lineage import LINEAGE_COLUMNS
from skda._messages import listed
from skda._spelling import option
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._ids import partners
from skda.io._layouts import Orientation
from skda.io._names import METADATA_NAME, SAMPLE_HEADER, TAXON_HEADER, TAXONOMY_COLUMNS, are_taxa
from skda.io._record import Record


def orient(table: FeatureTable, given: Orientation | None, known_samples: list[str], record: Record) -> None:
    """Turn the table to samples × taxa."""
    orientation, source = (given, "option") if given else _find_orientation(table, known_samples)
    record.facts.update(format=table.format, orientation=orientation, orientation_source=source)
    if orientation == "samples_as_columns":
        table.data = table.data.T
        if sparse.issparse(table.data.X):
            table.data.X = table.data.X.tocsr()


def _find_orientation(table: FeatureTable, known_samples: list[str]) -> tuple[Orientation, str]:
    """Return the orientation and the evidence for it. ``known_samples`` are the metadata's IDs."""
    if table.orientation:
        return table.orientation, "format"
    rows = table.data.obs_names
    columns = table.data.var_names
    in_rows, in_columns = (axis.isin(partners(axis, known_samples).keys()) for axis in (rows, columns))
    names_samples = bool(SAMPLE_HEADER.fullmatch(table.corner))
    # Beside a column of samples, "species" or "family" describes the host.
    taxonomy = LINEAGE_COLUMNS if names_samples else TAXONOMY_COLUMNS
    has_taxonomy = any(name.lower() in taxonomy for name in table.data.obs)
    metadata_in_columns = any(map(METADATA_NAME.fullmatch, table.data.obs))
    metadata_in_rows = any(
        METADATA_NAME.fullmatch(name) or name.lower() == "class" for name in table.data.var
    )
    # Each clue is (speaks for rows, speaks for columns); the first that takes one side decides.
    clues: dict[str, Callable[[], tuple[bool, bool]]] = {
        "sample IDs": lambda: (_matches_better(in_rows, in_columns), _matches_better(in_columns, in_rows)),
        "taxon names": lambda: (are_taxa(columns), are_taxa(rows) or has_taxonomy),
        "totals": lambda: (sums_to_whole(table.data.X, axis=1), sums_to_whole(table.data.X, axis=0)),
        "sample information": lambda: (metadata_in_columns, metadata_in_rows),
        "header": lambda: (names_samples, bool(TAXON_HEADER.fullmatch(table.corner))),
    }
    if not known_samples:  # Without a metadata file, any text in the table is what is known of the samples.
        clues["text"] = lambda: (table.data.obs.shape[1] > 0, table.data.var.shape[1] > 0)
    for source, clue in clues.items():
        for_rows, for_columns = clue()
        if for_rows != for_columns:
            return "samples_as_rows" if for_rows else "samples_as_columns", source
    found = f"the rows ({listed(rows, 3)}) or the columns ({listed(columns, 3)})"
    if known_samples and not (in_rows.any() or in_columns.any()):
        raise ReadError(
            f"No ID in the metadata ({listed(sorted(known_samples), 3)}) matches {found}. "
            "Spell the IDs alike in both files; they are compared as text, so '001' is not '1'."
        )
    raise ReadError(
        f"It is ambiguous whether {found} are the samples. "
        f"Set {option('orientation')} to 'samples_as_rows' or 'samples_as_columns'."
    )


def _matches_better(found: np.ndarray, other: np.ndarray) -> bool:
    """Numbered taxa can match sample IDs by chance, so an axis must lead in both number and proportion."""
    return bool(found.any() and found.sum() >= other.sum() and found.mean() >= other.mean())


def sums_to_whole(values: np.ndarray, axis: int) -> bool:
    totals = values.sum(axis=axis)
    return len(totals) > 1 and any(np.allclose(totals, whole, rtol=1e-3) for whole in (1, 100))
