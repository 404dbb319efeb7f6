"""Results reach their folder complete or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import IO

from skda.cli._signals import uninterrupted, unwind_on_interrupt

TABLE = "results.tsv"
ASSOCIATIONS = "associations.tsv"
REPORT = "report.html"
H5AD = "results.h5ad"
FILES = (TABLE, ASSOCIATIONS, REPORT, H5AD)
HITS = "hits.tsv"
PAIRS = "pairs.tsv"
HEATMAP = "heatmap.png"
SCAN_FILES = (HITS, PAIRS, HEATMAP)
_PREFIX = ".skda-"
_LOCK = "lock"
#: A scratch folder that still holds such a file is never cleared.
_EARLIER = "earlier-"


def check_output(folder: Path, inputs: Sequence[Path], overwrite: bool, files: Sequence[str] = FILES) -> None:
    """Refuse before any work what would be refused after it, and clear what killed runs left."""
    _check_earlier(folder, inputs, overwrite, files)
    nearest = _nearest_folder(folder)
    for scratch in (*nearest.glob(f"{_PREFIX}????????"), *nearest.parent.glob(f"{_PREFIX}????????")):
        _clear_if_abandoned(scratch)
    with _scratch_near(folder):
        pass


@contextmanager
def staged_output(
    folder: Path, inputs: Sequence[Path], overwrite: bool, files: Sequence[str] = FILES
) -> Iterator[Path]:
    """Yield a scratch folder, whose files take the place of earlier results if the block succeeds."""
    with _scratch_near(folder) as stage:
        yield stage
        _check_earlier(folder, inputs, overwrite, files)  # another run may have finished meanwhile
        with uninterrupted():
            folder.mkdir(parents=True, exist_ok=True)
            _replace_all(stage, folder, files)


def _replace_all(stage: Path, folder: Path, files: Sequence[str]) -> None:
    """Earlier files are first moved aside. If any move fails, all are undone."""
    earlier = {folder / name: stage / f"{_EARLIER}{name}" for name in files if (folder / name).exists()}
    new = {stage / name: folder / name for name in files if (stage / name).exists()}
    with ExitStack() as undo:
        for source, target in (earlier | new).items():
            try:
                source.replace(target)
            except PermissionError:
                raise ValueError(
                    f"Cannot replace {source if source in earlier else target}, so nothing was written. "
                    "Close it if it is open in another program, or choose another --output."
                ) from None
            undo.callback(target.replace, source)
        undo.pop_all()
    for path in earlier.values():
        try:
            path.unlink()
        except PermissionError:  # Windows moves a read-only file, but does not remove it.
            path.chmod(stat.S_IWRITE)
            path.unlink()


def _check_earlier(folder: Path, inputs: Sequence[Path], overwrite: bool, files: Sequence[str]) -> None:
    earlier = [folder / name for name in files if (folder / name).exists()]
    for path in earlier:
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is an input, and results would replace it. Choose another --output.")
        if path.is_dir():
            raise ValueError(f"{path} is a folder, where a file must go. Choose another --output.")
    if earlier and not overwrite:
        raise ValueError(
            f"{folder} already holds {', '.join(path.name for path in earlier)}. "
            "Choose another --output, or add --overwrite."
        )


def _nearest_folder(folder: Path) -> Path:
    """A rename is atomic only within one file system."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"--output must be a folder, but {nearest} is a file.")
    return nearest.absolute()


@contextmanager
def _scratch_near(folder: Path) -> Iterator[Path]:
    """A folder that is locked while it lasts. Errors name `folder`, which is the one that users know."""
    try:
        # Not by mkdtemp: on Windows its files would keep permissions for their owner alone.
        scratch = _nearest_folder(folder) / f"{_PREFIX}{token_hex(4)}"
        with unwind_on_interrupt(), ExitStack() as stack:
            scratch.mkdir()
            stack.callback(_remove, scratch)
            lock = stack.enter_context((scratch / _LOCK).open("w"))
            with suppress(OSError):  # a file system without locks, where nothing is cleared either
                _hold(lock)
            yield scratch
    except OSError as error:
        if error.errno == errno.ENOMEM:
            raise
        raise ValueError(f"Cannot write to {folder}: {error.strerror or error}.") from None


def _hold(lock: IO[str]) -> None:
    """Lock the file until it is closed or this process dies, or raise OSError."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _clear_if_abandoned(scratch: Path) -> None:
    with suppress(OSError):
        if scratch.is_symlink() or not set(os.listdir(scratch)) <= {*FILES, *SCAN_FILES, _LOCK}:
            return
        with suppress(FileNotFoundError), (scratch / _LOCK).open("r+") as lock:
            _hold(lock)
        _remove(scratch)


def _remove(scratch: Path) -> None:
    """By name, since listing a folder takes memory that may have run out."""
    with suppress(OSError):
        for name in (*FILES, *SCAN_FILES, _LOCK):
            (scratch / name).unlink(missing_ok=True)
        scratch.rmdir()
