"""``skda test``."""

import shlex
import sys
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer
from anndata import AnnData
from typer import Argument, Option

from skda import tl
from skda._estimators.omnibus import OmnibusTester
from skda._estimators.quasi import FlexibleQuasiLikelihood
from skda._estimators.tobit import JointMixtureTobit
from skda._estimators.zinql import ZINQLTester
from skda._inputs.description import as_text
from skda._inputs.messages import check_choice
from skda._inputs.terms import require_column
from skda._multi.tester import MultiTaxonTester
from skda.cli._compiling import compile_notice
from skda.cli._lists import split_names
from skda.cli._messages import plain_messages
from skda.cli._output import H5AD, REPORT, TABLE, staged_output
from skda.io import read

_METHODS = {
    "omnibus": OmnibusTester,
    "zinql": ZINQLTester,
    "quasi": FlexibleQuasiLikelihood,
    "tobit": JointMixtureTobit,
}
_UNCHANGED = ("variable", "subject", "reference", "depth", "layer", "normalization", "load")


def _option(kind: str, text: str, **settings: Any) -> Any:
    return Option(metavar=kind, help=text, **settings)


def analyse(
    ctx: typer.Context,
    table: Annotated[
        Path, Argument(metavar="TABLE", help="CSV, TSV, xlsx, BIOM, qza, h5ad, or a profiler's output.")
    ],
    variable: Annotated[str, _option("NAME", "The column to test, or a term such as group:time.")],
    output: Annotated[Path, _option("DIR", "The folder for results.tsv and report.html.")],
    metadata: Annotated[Path | None, _option("FILE", "A sheet with a row per sample.")] = None,
    covariates: Annotated[
        list[str] | None, _option("NAME...", "Columns to adjust for, or a formula in quotes.")
    ] = None,
    subject: Annotated[str | None, _option("NAME", "The column that says who gave each sample.")] = None,
    reference: Annotated[str | None, _option("LEVEL", "The level that others are compared with.")] = None,
    time: Annotated[str | None, _option("NAME", "The column of times, to plot trajectories.")] = None,
    method: Annotated[str, _option("NAME", "omnibus, zinql, quasi or tobit.")] = "omnibus",
    inference: Annotated[str, _option("NAME", "calibrated, or published: the paper's test.")] = "calibrated",
    hypothesis: Annotated[str | None, _option("NAME", "For tobit: abundance, presence or joint.")] = None,
    depth: Annotated[str | None, _option("NAME", "The column of total reads, if not the row sums.")] = None,
    normalization: Annotated[str, _option("NAME", "total, reference (absolute change) or none.")] = "total",
    spike_in: Annotated[list[str] | None, _option("TAXON...", "Taxa added in equal amounts.")] = None,
    load: Annotated[str | None, _option("NAME", "The column of measured total load.")] = None,
    min_prevalence: Annotated[float, _option("SHARE", "Rarer taxa are not tested.")] = 0.1,
    correction: Annotated[str, _option("NAME", "fdr_bh, fdr_by, holm, bonferroni, none, ...")] = "fdr_bh",
    alpha: Annotated[float, _option("LEVEL", "The largest significant q-value.")] = 0.05,
    seed: Annotated[int, _option("N", "Seeds the published ZINQ-L test.", min=0, max=2**32 - 1)] = 0,
    jobs: Annotated[int, _option("N", "The number of threads; -1 for all cores.")] = 1,
    rank: Annotated[str | None, _option("NAME", "Sum taxa to this rank, such as genus.")] = None,
    taxonomy: Annotated[Path | None, _option("FILE", "A taxonomy artifact or sheet.")] = None,
    orientation: Annotated[str | None, _option("NAME", "samples_as_rows or samples_as_columns.")] = None,
    id_column: Annotated[str | None, _option("NAME", "The metadata column of sample IDs.")] = None,
    drop_unmatched: Annotated[
        bool, Option("--drop-unmatched", help="Leave out samples that have no metadata.")
    ] = False,
    merge_labels: Annotated[bool, Option(help="Join labels that differ only by case or spaces.")] = True,
    sheet: Annotated[str | None, _option("NAME", "The table's worksheet.")] = None,
    metadata_sheet: Annotated[str | None, _option("NAME", "The metadata's worksheet.")] = None,
    layer: Annotated[str | None, _option("NAME", "The layer of an h5ad file to test.")] = None,
    decimal: Annotated[str | None, _option("MARK", "The decimal mark: '.' or ','.")] = None,
    encoding: Annotated[str, _option("NAME", "The encoding of text files.")] = "utf-8",
    metadata_encoding: Annotated[str | None, _option("NAME", "The metadata's, if it differs.")] = None,
    h5ad: Annotated[bool, Option("--h5ad", help="Also write data and results to results.h5ad.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier results in DIR.")] = False,
) -> None:
    """Test every taxon of a table, and write the results and a report."""
    from skda.report import to_html, to_tsv  # matplotlib and jinja2 would slow the other commands

    options, output = ctx.params, output.expanduser()
    inputs = [path.expanduser() for path in (table, metadata, taxonomy) if path is not None]
    with plain_messages() as warned, staged_output(output, inputs, overwrite) as stage, compile_notice():
        estimator = _estimator(method, inference, hypothesis, seed)
        adata = read(**{name: options[name] for name in signature(read).parameters if name in options})
        _check_columns(adata, time, subject)
        tester = _tester(estimator, adata, options).fit(adata)
        command = shlex.join(["skda", "test", *ctx.meta["typed"]])
        page = to_html(adata, tester, time=time, warnings=warned, command=command, seed=seed)
        (stage / REPORT).write_text(page, encoding="utf-8", errors="replace")
        (stage / TABLE).write_text(to_tsv(adata, tester), encoding="utf-8", newline="")
        if h5ad:
            tl.store(adata, tester)
            adata.write_h5ad(stage / H5AD)
    written = [output / name for name in (TABLE, REPORT, *[H5AD] * h5ad)]
    typer.echo(as_text([*tester.summary().facts(), *(("Wrote", str(path)) for path in written)]))


def _estimator(method: str, inference: str, hypothesis: str | None, seed: int) -> Any:
    check_choice("--method", method, _METHODS)
    estimator = _METHODS[method]()
    accepted = estimator.get_params()
    if inference != "calibrated" and "inference" not in accepted:
        raise ValueError("The omnibus test is always calibrated. Give --inference with another --method.")
    if hypothesis is not None and "hypothesis" not in accepted:
        raise ValueError("--hypothesis applies only to --method tobit.")
    given = {"inference": inference, "hypothesis": hypothesis, "random_state": seed}
    return estimator.set_params(**{k: v for k, v in given.items() if k in accepted and v is not None})


def _check_columns(adata: AnnData, time: str | None, subject: str | None) -> None:
    if adata.obs.columns.empty:
        raise ValueError("There is no information on the samples. Give a sheet of it with --metadata.")
    if time is not None:
        require_column(time, adata.obs.columns, "time")
        if subject is None:
            raise ValueError("--time plots each subject's trajectory, so it needs --subject.")


def _tester(estimator: Any, adata: AnnData, options: dict[str, Any]) -> MultiTaxonTester:
    if options["jobs"] == 0:
        raise ValueError("--jobs must be a number of threads, or -1 for all cores.")
    return MultiTaxonTester(
        estimator,
        covariates=split_names(options["covariates"], adata.obs.columns),
        spike_in=split_names(options["spike_in"], adata.var_names),
        min_prevalence=options["min_prevalence"],
        correction=None if options["correction"] == "none" else options["correction"],
        alpha=options["alpha"],
        n_jobs=options["jobs"],
        progress="auto" if sys.stderr.isatty() else False,
        **{name: options[name] for name in _UNCHANGED},
    )
