"""Loading and unpacking files within the size limits."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_BYTES = 2**30
MAX_CELLS = 200_000_000
MAX_IDS = 20_000_000

ZIP = b"PK\x03\x04"
HDF5 = b"\x89HDF"
_GZIP = b"\x1f\x8b"
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"BZh9": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"PAR1": "a Parquet file",
    b"X\n\x00\x00": "an R data file",
    b"RDX": "an R data file",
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


def load(path: Path) -> bytes:
    """Return a file's content, unpacked if it is gzipped."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check the path.")
    if not path.is_file():
        raise ReadError("This is a folder or a device, not a file. Name the file to read.")
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ReadError(f"It cannot be opened ({error.strerror}). Check its permissions.") from error
    if data.startswith(_GZIP):
        with parsing("gzip"), gzip.open(io.BytesIO(data)) as stream:
            # Seeking unpacks without keeping anything, so an oversized file never fills memory.
            check_size(stream.seek(MAX_BYTES + 1), MAX_BYTES, "bytes once unpacked")
            stream.seek(0)
            data = stream.read()
    for signature, kind in _UNSUPPORTED.items():
        if data.startswith(signature):
            raise ReadError(f"It is {kind}, which skda does not read. Save it as CSV, TSV or xlsx.")
    return data


def unpack_artifact(data: bytes, member: str) -> bytes:
    """Return ``data/<member>`` of a QIIME 2 artifact. Workbooks and unzipped files pass through."""
    if not data.startswith(ZIP):
        return data
    with parsing("zip (xlsx or qza)"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(entry.file_size for entry in archive.infolist()), MAX_BYTES, "bytes once unpacked")
        names = archive.namelist()
        if "xl/workbook.xml" in names:
            return data
        for name in names:
            if name.split("/")[1:] == ["data", member]:
                with archive.open(name) as stream:
                    return stream.read(archive.getinfo(name).file_size)
    raise ReadError(
        f"This archive is neither an xlsx workbook nor a QIIME 2 artifact that holds {member}. "
        "Unpack it, or choose the right artifact."
    )
