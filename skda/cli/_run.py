"""``skda test``: read, test, write."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import typer
from threadpoolctl import threadpool_limits

from skda import report, tl
from skda._inputs.description import as_text
from skda._inputs.terms import require_column
from skda.cli._compiling import compile_notice
from skda.cli._messages import plain_messages
from skda.cli._output import FILES, H5AD, REPORT, TABLE, check_output, staged_output, write_h5ad
from skda.cli._signals import exit_on_interrupt
from skda.cli._study import Options, input_files, read_study
from skda.cli._tester import check_options, make_tester


def run(options: Options, typed: Sequence[str], finish_compiling: Callable[[], None]) -> None:
    """`typed` are the words of the command, for the report."""
    output, time = Path(options["output"]).expanduser(), options["time"]
    destination = (output, input_files(options), options["overwrite"])
    # The cores go to chunks of taxa, so linear algebra must not start threads of its own.
    with plain_messages() as warned, exit_on_interrupt(), compile_notice(), threadpool_limits(1):
        check_options(options)
        check_output(*destination)
        adata = read_study(options)
        if time is not None:
            time = require_column(time, adata.obs.columns, "time")
        tester = make_tester(adata, options)
        finish_compiling()
        tester.fit(adata)
        command = shlex.join(["skda", "test", *typed])
        page = report.to_html(
            adata, tester, time=time, warnings=warned, command=command, seed=options["seed"]
        )
        with staged_output(*destination) as stage:
            (stage / REPORT).write_text(page, encoding="utf-8", errors="replace")
            (stage / TABLE).write_text(report.to_tsv(adata, tester), encoding="utf-8", newline="")
            if options["h5ad"]:
                tl.store(adata, tester)
                write_h5ad(adata, stage / H5AD)
        summary = tester.summary()
    written = [("Wrote", str(output / name)) for name in FILES if (output / name).exists()]
    typer.echo(as_text([*summary.facts(), *written]))
    if not summary.can_discover:
        effects = summary.top.filter(regex=r"^(effect|ci_low|ci_high|direction)($|\[)").dropna(
            axis=1, how="all"
        )
        typer.echo(
            f"\nThe largest effects\n{effects.to_string(float_format='{:.3g}'.format, index_names=False)}"
        )
