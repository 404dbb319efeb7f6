"""The ``skda`` command."""

from typing import Annotated

import typer

from skda import __version__
from skda.cli._analyse import analyse
from skda.cli._demo import demo
from skda.cli._lists import ListCommand

__all__ = ["app"]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(demo)
app.command("test", cls=ListCommand, no_args_is_help=True)(analyse)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"skda {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Differential abundance tests for microbiome studies."""
