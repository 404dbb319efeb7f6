"""The library's errors and warnings, as lines that name the command's options."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

_PHRASES = {
    "Turn merge_labels off": "Add --no-merge-labels",
    "give its encoding": "give --encoding (or --metadata-encoding for the metadata alone)",
    "taxonomy=": "--taxonomy",
    "Set orientation": "Set --orientation",
    "Set decimal": "Set --decimal",
    "Set rank": "Set --rank",
}
# Quoted text is the user's, and is matched first so that it stays as it is.
_MENTION = re.compile(
    r"(?<!\w)'[^']*'"
    rf"|(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})"
    r"|`(?P<ticked>variable|covariates|subject|depth|layer|spike_in|load|alpha|min_prevalence)`"
    r"|\b(?P<bare>drop_unmatched|id_column|metadata_sheet|min_prevalence|normalization(?==)"
    r"|^(?:alpha|correction|normalization|orientation|decimal|inference|hypothesis)(?= must))"
    r"(?:=True|(?P<equals>=))?"
)


def _reword(match: re.Match[str]) -> str:
    if name := match["ticked"] or match["bare"]:
        return f"--{name.replace('_', '-')}{' ' if match['equals'] else ''}"
    return _PHRASES[match["phrase"]] if match["phrase"] else match[0]


def with_option_names(message: object) -> str:
    return _MENTION.sub(_reword, " ".join(str(message).splitlines()))


@contextmanager
def plain_messages() -> Iterator[list[str]]:
    """Print each warning once and yield the list of them; end a refusal with one line and status 1."""
    said: list[str] = []

    def show(message: Warning | str, *where: object) -> None:
        if (text := with_option_names(message)) not in said:
            said.append(text)
            typer.echo(f"Warning: {text}", err=True)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show  # type: ignore[assignment]
            yield said
    except OSError as error:
        _stop(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except ValueError as error:
        _stop(with_option_names(error))
    except MemoryError:
        _stop("Out of memory. A large table needs least as BIOM or h5ad, which stay sparse.")


def _stop(message: str) -> None:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)
