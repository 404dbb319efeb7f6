"""BIOM and h5ad files, which say themselves where the samples are."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import anndata
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skda._messages import check_unique
from skda.io import _files
from skda.io._features import FeatureTable
from skda.io._files import ReadError, Source, check_size, parsing
from skda.io._rows import normalised

_CHECKED_CELLS = 2**22


def json_table(source: Source) -> FeatureTable:
    """Read BIOM 1, whose parsing takes about twelve times its size."""
    import biom

    data = source.read(_files.MAX_JSON_BYTES + 1)
    check_size(len(data), _files.MAX_JSON_BYTES, "bytes for BIOM as JSON (HDF5 may be larger)")
    with parsing("BIOM JSON"):
        content = json.loads(data)
        taxa, samples = ([str(entry["id"]) for entry in content[axis]] for axis in ("rows", "columns"))
        if content["shape"] != [len(taxa), len(samples)]:
            raise ValueError(
                f"its shape is {content['shape']} for {len(taxa)} taxa and {len(samples)} samples"
            )
    check_ids(samples, taxa)
    with parsing("BIOM JSON"):
        table = biom.Table.from_json(content)
    return FeatureTable(_from_biom(table), "biom_json", "samples_as_columns")


def hdf5_table(data: bytes) -> FeatureTable:
    """Read BIOM 2 or h5ad."""
    import h5py

    with parsing("HDF5 (BIOM or h5ad)"), h5py.File(io.BytesIO(data)) as file:
        _check_declared_size(file)
        is_biom = "observation" in file
        if is_biom:
            samples, taxa = (list(file[axis]["ids"].asstr("utf-8")) for axis in ("sample", "observation"))
        elif "obs" not in file or "X" not in file:
            raise ReadError("This HDF5 file is neither a BIOM table nor an h5ad file with a matrix X.")
    if not is_biom:
        return FeatureTable(_h5ad(data), "h5ad", "samples_as_rows")
    import biom

    check_ids(samples, taxa)
    with parsing("BIOM HDF5"), h5py.File(io.BytesIO(data)) as file:
        stored = tuple(file["sample/matrix"][part][:] for part in ("data", "indices", "indptr"))
        # Indices out of range would crash the interpreter once the matrix is used.
        sparse.csc_matrix(stored, shape=(len(taxa), len(samples))).check_format(full_check=True)
        table = biom.Table.from_hdf5(file)
    return FeatureTable(_from_biom(table), "biom_hdf5", "samples_as_columns")


def backed_h5ad(path: Path) -> AnnData:
    """An h5ad file whose matrix stays on disk, and so may be of any size."""
    import h5py

    with parsing("h5ad"), warnings.catch_warnings():
        with h5py.File(path) as file:
            _check_declared_size(file, on_disk="X")
        warnings.filterwarnings("ignore", message=".*names are not unique")
        adata = anndata.read_h5ad(path, backed="r")
        if adata.X.shape != adata.shape:
            raise ValueError(f"its matrix is {adata.X.shape}, but its IDs are {adata.shape}")
        if layout := getattr(adata.X, "format", None):
            _check_indices(adata.X, by_row=layout == "csr")
    return adata


def _check_indices(matrix: Any, by_row: bool) -> None:
    """Indices out of range would crash the interpreter. They are read a few rows or columns at a time."""
    count, length = matrix.shape if by_row else matrix.shape[::-1]
    step = max(1, _CHECKED_CELLS // max(length, 1))
    for start in range(0, count, step):
        part = slice(start, start + step)
        (matrix[part, :] if by_row else matrix[:, part]).check_format(full_check=True)


def _check_declared_size(file: Any, on_disk: str = "") -> None:
    """Refuse a file that would be too large in memory, as compressed or unwritten datasets can be."""
    nodes = [file]
    file.visititems(lambda name, node: None if name.partition("/")[0] == on_disk else nodes.append(node))
    unpacked = sum((node.size or 0) * node.dtype.itemsize for node in nodes if hasattr(node, "dtype"))
    check_size(unpacked, _files.MAX_BYTES, "bytes once unpacked")
    longest = max((int(length) for node in nodes for length in node.attrs.get("shape", ())), default=0)
    check_size(longest, _files.MAX_IDS, "samples or taxa")


def check_ids(samples: Any, taxa: Any) -> None:
    if not len(samples) or not len(taxa):
        raise ReadError(f"The table is empty: it has {len(samples)} samples and {len(taxa)} taxa.")
    check_unique(samples, "sample IDs")
    check_unique(taxa, "taxon IDs")


def _h5ad(data: bytes) -> AnnData:
    with parsing("h5ad"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*names are not unique")
        adata = anndata.read_h5ad(io.BytesIO(data))
        if sparse.issparse(adata.X):
            adata.X.check_format(full_check=True)
    check_ids(adata.obs_names, adata.var_names)
    return adata


def _from_biom(table: Any) -> AnnData:
    taxa = _axis_text(table, "observation")
    samples = _axis_text(table, "sample")
    return AnnData(sparse.csr_matrix(table.matrix_data, dtype=float), obs=taxa, var=samples)


def _axis_text(table: Any, axis: str) -> pd.DataFrame:
    ids = [normalised(str(name)) for name in table.ids(axis)]
    entries = table.metadata(axis=axis) or [{}] * len(ids)
    records = [{str(key): _text(value) for key, value in (entry or {}).items()} for entry in entries]
    return pd.DataFrame(records, index=ids).fillna("")


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return "; ".join(map(_text, value))
    return "" if value is None else normalised(str(value))
