"""The library's errors and warnings, as lines that name the command's options."""

import errno
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from skda._spelling import spelled

_OTHER_NAMES = {"n_jobs": "jobs", "random_state": "seed", "estimator": "method"}
_SWITCHED_OFF = {"subject": "--independent", "mutually_adjusted": "--one-at-a-time"}
_NO_MEMORY = "Out of memory. Fewer --jobs, a higher --rank or a sparse format (BIOM, h5ad) needs less."


def as_option(name: str, value: object) -> str:
    """A parameter of the library, and any value, as the command takes them."""
    name = _OTHER_NAMES.get(name, name)
    dashed = name.replace("_", "-")
    if name == "within_subjects" and isinstance(value, bool):
        value = str(value).lower()
    if value is False:
        return _SWITCHED_OFF.get(name, f"--no-{dashed}")
    if value is True or value is ...:
        return f"--{dashed}"
    if isinstance(value, dict):
        value = [f"{column}={level}" for column, level in value.items()]
    values = value if isinstance(value, list | tuple) else ["none" if value is None else value]
    return shlex.join([f"--{dashed}", *map(str, values)])


def _one_line(message: object) -> str:
    return " ".join(str(message).splitlines())


@contextmanager
def plain_messages() -> Iterator[list[str]]:
    """Print each warning once and yield the list of them; end a refusal with one line and status 1."""
    said: list[str] = []

    def show(message: Warning | str, *where: object) -> None:
        if (text := _one_line(message)) not in said:
            said.append(text)
            typer.echo(f"Warning: {text}", err=True)

    try:
        with warnings.catch_warnings(), spelled(as_option):
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show  # type: ignore[assignment]
            yield said
        return
    except MemoryError:
        cause = _NO_MEMORY
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        cause = _NO_MEMORY if error.errno == errno.ENOMEM else cause
    except ValueError as error:
        cause = str(error)
    # Only now has the error let go of the frames, and so of the memory, that it held.
    typer.echo(f"Error: {_one_line(cause)}", err=True)
    raise typer.Exit(1)
