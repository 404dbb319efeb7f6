"""The ``skda`` command. Until its options are read, it imports nothing that is slow to load."""

from typing import Annotated

import typer

from skda import __version__
from skda.cli._options import analyse, scan
from skda.cli._process import forgive_encoding, granted_cores, quick_imports
from skda.cli._words import ListCommand

__all__ = ["app"]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("test", cls=ListCommand, no_args_is_help=True)(analyse)
app.command("scan", cls=ListCommand, no_args_is_help=True)(scan)


@app.command("demo")
def _demo() -> None:
    """Analyse a simulated longitudinal study, and compare the hits with the known truth."""
    with quick_imports():
        from skda._kernels.ahead import compiling_ahead
    with compiling_ahead(granted_cores(-1)) as finish_compiling:
        with quick_imports():
            from skda.cli._demo import demo
        demo(finish_compiling)


@app.command("compile")
def _compile() -> None:
    """Compile every kernel now, as when building an image, so that no later run waits for it."""
    with quick_imports():
        from skda.cli._compile import compile_all
    compile_all()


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
    forgive_encoding()
