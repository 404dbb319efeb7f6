"""Writing an h5ad file where the disk may fill."""

import io
from pathlib import Path
from typing import IO, Any

import h5py
from anndata import AnnData
from anndata.io import write_elem


class _FileWithMemoryFallback:
    """After a failure to write, it carries on in memory and keeps the error for later.

    HDF5 cannot close a file that it failed to write, and crashes if it reads back a part that is missing.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        while rest:
            try:
                rest = rest[self.file.write(rest) :]
            except OSError as error:
                self._move_to_memory(error)
        return len(whole)

    def truncate(self, size: int) -> None:
        try:
            self.file.truncate(size)
        except OSError as error:
            self._move_to_memory(error)

    def _move_to_memory(self, error: OSError) -> None:
        position = self.file.tell()
        self.failure = error
        self.file.seek(0)
        self.file = io.BytesIO(self.file.read())
        self.file.seek(position)


def write_h5ad(adata: AnnData, path: Path) -> None:
    """As ``adata.write_h5ad``, but a full disk is one OSError."""
    adata.strings_to_categoricals()
    with path.open("w+b", buffering=0) as disk:
        file = _FileWithMemoryFallback(disk)
        with h5py.File(file, "w") as store:
            write_elem(store, "/", adata)
    if file.failure is not None:
        raise file.failure
