"""Results reach their folder complete or not at all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from skda.cli._signals import exit_on_interrupt, uninterrupted

TABLE, REPORT, H5AD = "results.tsv", "report.html", "results.h5ad"
_FILES = (TABLE, REPORT, H5AD)


def _check(folder: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    earlier = [folder / name for name in _FILES if (folder / name).exists()]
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


def _stage_near(folder: Path) -> TemporaryDirectory[str]:
    """A rename is atomic only within one file system."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"--output must be a folder, but {nearest} is a file.")
    try:
        return TemporaryDirectory(prefix=".skda-", dir=nearest)
    except OSError as error:
        raise ValueError(f"Cannot write to {folder}: {error.strerror}.") from None


@contextmanager
def staged_output(folder: Path, inputs: Sequence[Path], overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder, whose files take the place of earlier results if the block succeeds."""
    _check(folder, inputs, overwrite)
    scratch = _stage_near(folder)
    with exit_on_interrupt(scratch.cleanup), scratch as name:
        stage = Path(name)
        yield stage
        _check(folder, inputs, overwrite)  # another run may have finished meanwhile
        with uninterrupted():
            folder.mkdir(parents=True, exist_ok=True)
            for file in _FILES:
                if (stage / file).exists():
                    (stage / file).replace(folder / file)
                else:
                    (folder / file).unlink(missing_ok=True)
