"""``skda test``: read, test, write."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import typer
from anndata import AnnData
from threadpoolctl import threadpool_limits

from skda import report
from skda._design.model.description import as_text
from skda._multi.tester import MultiTaxonTester
from skda._results import stored
from skda.cli._compiling import compile_notice
from skda.cli._h5ad import write_h5ad
from skda.cli._messages import plain_messages
from skda.cli._output import ASSOCIATIONS, FILES, H5AD, REPORT, TABLE, check_output, staged_output
from skda.cli._signals import exit_on_interrupt
from skda.cli._study import Options, input_files, ranks_of, read_study
from skda.cli._summary import describe_run
from skda.cli._tester import check_options, make_tester
from skda.report._families import check_labels


def run(options: Options, typed: Sequence[str], finish_compiling: Callable[[], None]) -> None:
    """`typed` are the words of the command, for the report."""
    output = Path(options["output"]).expanduser()
    destination = (output, input_files(options), options["overwrite"])
    # The cores go to chunks of taxa, so linear algebra must not start threads of its own.
    with plain_messages() as warned, exit_on_interrupt(), compile_notice(), threadpool_limits(1):
        check_options(options)
        check_output(*destination)
        adata = read_study(options)
        check_labels(adata, options["labels"])
        tester = make_tester(adata, options)
        finish_compiling()
        tester.fit(adata)
        command = shlex.join(["skda", "test", *typed])
        settings = {name: options[name] for name in ("title", "labels", "seed")}
        page = report.to_html(adata, tester, warnings=warned, command=command, **settings)
        with staged_output(*destination) as stage:
            (stage / REPORT).write_text(page, encoding="utf-8", errors="replace")
            _write_results(adata, tester, options, stage)
        said = describe_run(tester.results_)
    written = [("Wrote", str(output / name)) for name in FILES if (output / name).exists()]
    typer.echo(f"{said}\n{as_text(written)}")


def _write_results(adata: AnnData, tester: MultiTaxonTester, options: Options, folder: Path) -> None:
    rank = next(iter(ranks_of(options)), None)
    (folder / TABLE).write_text(report.to_tsv(adata, tester), encoding="utf-8", newline="")
    (folder / ASSOCIATIONS).write_text(
        report.to_associations_tsv(adata, tester, rank=rank), encoding="utf-8", newline=""
    )
    if options["h5ad"]:
        if len(tester.results_.ranks) == 1:
            adata = stored.summed_study(adata, tester.results_)
        else:
            stored.write(adata, tester.results_)
        write_h5ad(adata, folder / H5AD)
