"""``skda scan``: read two tables, test every pair, and write the hits and a heatmap."""

from collections.abc import Callable
from inspect import signature
from pathlib import Path

import typer
from matplotlib.figure import Figure

from skda import pl
from skda._design.model.description import as_text
from skda._scan.tester import ScanTester
from skda.cli._compiling import compile_notice
from skda.cli._messages import plain_messages
from skda.cli._output import HEATMAP, HITS, PAIRS, SCAN_FILES, check_output, staged_output
from skda.cli._signals import exit_on_interrupt
from skda.cli._study import Options, input_files, missing_codes, read_study
from skda.cli._tester import check_options, make_tester
from skda.io._columns import Conventions
from skda.io._profiles import is_profile
from skda.io._variables import read_variables
from skda.report._table import as_tsv


def run(options: Options, finish_compiling: Callable[[], None]) -> None:
    """`options` hold all those of ``skda test`` too."""
    output, file = (Path(options[name]).expanduser() for name in ("output", "variables"))
    destination = (output, [*input_files(options), file], options["overwrite"], SCAN_FILES)
    with plain_messages(), exit_on_interrupt(), compile_notice():
        if len(options["table"]) > 1 and not is_profile(options["table"][0], options["encoding"]):
            raise ValueError("A scan takes one table of taxa. Give the second table with --variables.")
        check_options(options)
        check_output(*destination)
        adata = read_study(options)
        codes = missing_codes(options["missing"] or ())
        conventions = Conventions(codes, options["merge_labels"], options["decimal"], options["date_order"])
        variables = read_variables(
            file, adata.obs_names, conventions, options["encoding"], options["id_column"]
        )
        shared = make_tester(adata, options).get_params(deep=False)
        parameters = {name: shared[name] for name in signature(ScanTester).parameters if name in shared}
        finish_compiling()
        scan = ScanTester(max_pvalue=options["max_pvalue"], **parameters).fit(adata, variables)
        tables = {HITS: scan.test()}
        if options["max_pvalue"] is not None:
            tables[PAIRS] = scan.pairs_
        summary = scan.summary()
        with staged_output(*destination) as stage:
            for name, table in tables.items():
                (stage / name).write_text(as_tsv(table), encoding="utf-8", newline="")
            if not summary.top.empty:
                figure = pl.heatmap(scan).figure
                assert isinstance(figure, Figure)
                figure.savefig(stage / HEATMAP, dpi=150, bbox_inches="tight")
    written = [("Wrote", str(output / name)) for name in SCAN_FILES if (output / name).exists()]
    typer.echo(f"{summary}\n\n{as_text(written)}")
