"""Opening and unpacking files within the size limits."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

MAX_BYTES = 2**30
MAX_JSON_BYTES = 2**28
MAX_CELLS = 200_000_000
MAX_TEXT_CELLS = 20_000_000
MAX_IDS = 1_000_000

ZIP = b"PK\x03\x04"
HDF5 = b"\x89HDF"
_PACKED: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"\xfd7zXZ": lzma} | {
    b"BZh%d1AY&" % k: bz2 for k in range(1, 10)
}
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"PAR1": "a Parquet file",
    b"A\n3\n": "an R data file saved with ascii = TRUE",
    b"RDA3\n": "an R data file saved with ascii = TRUE",
}
_NOT_ABUNDANCES = {
    "Composition": "a pseudocount has replaced its zeros",
    "PresenceAbsence": "it says only where each taxon was found",
    "PercentileNormalized": "it holds percentiles",
    "Balance": "it holds log-ratios",
    "Design": "it holds a design matrix",
    "Unconstrained": "it holds transformed values",
}


class ReadError(ValueError):
    """A refusal whose message already names its cause."""


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn whatever a third-party parser raises on a damaged file into one message."""
    try:
        yield
    except (ReadError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise ReadError(
            f"This is not a readable {kind} file; it may be damaged or incomplete ({error}). "
            "Export or download it again."
        ) from error


def check_size(size: int, limit: int, unit: str) -> None:
    """Refuse a size beyond its limit."""
    if size > limit:
        raise ReadError(f"It exceeds the limit of {limit:,} {unit}. Split it, or filter out rare taxa first.")


@dataclass(frozen=True)
class Source:
    """Unpacked content that can be read again and again, so that text need not be held in memory."""

    open: Callable[[], Any]
    is_artifact: bool = False

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)


def open_source(path: Path, member: str) -> Source:
    """A file's content, or ``data/<member>`` of a QIIME 2 artifact. Either may be gzipped."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check the path.")
    if not path.is_file():
        raise ReadError("This is a folder or a device, not a file. Name the file to read.")
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    source = Source(partial(path.open, "rb"))
    try:
        start = source.read(8)
    except OSError as error:
        raise ReadError(f"It cannot be opened ({error.strerror}). Check its permissions.") from error
    if packer := next((module for mark, module in _PACKED.items() if start.startswith(mark)), None):
        source = Source(partial(packer.open, path))
        with parsing(packer.__name__), source.open() as stream:
            # Seeking unpacks without keeping anything, so an oversized file never fills memory.
            check_size(stream.seek(MAX_BYTES + 1), MAX_BYTES, "bytes once unpacked")
    start = source.read(8)
    for signature, kind in _UNSUPPORTED.items():
        if start.startswith(signature):
            raise ReadError(f"It is {kind}, which skda does not read. Save it as CSV, TSV or xlsx.")
    return _from_archive(source, member) if start.startswith(ZIP) else source


def _from_archive(source: Source, member: str) -> Source:
    with parsing("zip (xlsx or qza)"), zipfile.ZipFile(io.BytesIO(source.read())) as archive:
        check_size(sum(entry.file_size for entry in archive.infolist()), MAX_BYTES, "bytes once unpacked")
        if "xl/workbook.xml" in archive.namelist():
            return source
        entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
        if f"data/{member}" not in entries:
            raise ReadError(
                f"This archive is neither an xlsx workbook nor a QIIME 2 artifact that holds {member}. "
                "Unpack it, or choose the right artifact."
            )
        about = archive.read(entries["metadata.yaml"]).decode() if "metadata.yaml" in entries else ""
        if (kind := re.search(r"FeatureTable\[(\w+)", about)) and kind[1] in _NOT_ABUNDANCES:
            raise ReadError(
                f"Its type is FeatureTable[{kind[1]}], so {_NOT_ABUNDANCES[kind[1]]}. "
                "Give the FeatureTable[Frequency] that it was made from."
            )
        with archive.open(entry := entries[f"data/{member}"]) as stream:
            return Source(partial(io.BytesIO, stream.read(entry.file_size)), is_artifact=True)
