"""The options of ``skda test`` and ``skda scan``."""

from collections.abc import Callable
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from skda.cli._process import granted_cores, quick_imports

Names = list[str] | None


def _option(kind: str, text: str, **settings: Any) -> Any:
    return Option(metavar=kind, help=text, **settings)


def _flag(name: str, text: str) -> Any:
    return Option(name, help=text)


def analyse(
    ctx: typer.Context,
    table: Annotated[
        list[Path],
        Argument(
            metavar="TABLE...",
            help="CSV, TSV, xlsx, BIOM, qza, h5ad, or a file per sample. Several tables are cohorts.",
        ),
    ],
    variable: Annotated[
        list[str], _option("NAME...", "Columns to test, or terms: group:time, 'Surv(days, died)'.")
    ],
    output: Annotated[Path, _option("DIR", "The folder for the results and the report.")],
    metadata: Annotated[
        list[Path] | None,
        _option("FILE...", "The sample metadata and any file of subjects, or one for each table."),
    ] = None,
    covariates: Annotated[Names, _option("NAME...", "Columns to adjust for, or a formula in quotes.")] = None,
    subject: Annotated[
        Names, _option("NAME...", "Who gave each sample. Nested units go outermost first: cage mouse.")
    ] = None,
    independent: Annotated[
        bool, _flag("--independent", "The samples are independent, whatever the metadata suggests.")
    ] = False,
    strata: Annotated[Names, _option("NAME...", "Compare only within these blocks, such as sites.")] = None,
    cohort: Annotated[str | None, _option("NAME", "The column of cohorts, for a meta-analysis.")] = None,
    by: Annotated[str | None, _option("NAME", "Run the same test in each level of this column.")] = None,
    one_at_a_time: Annotated[
        bool, _flag("--one-at-a-time", "Do not adjust the variables for each other.")
    ] = False,
    contrasts: Annotated[
        Names, _option("NAME...", "reference, pairwise, trend, rest, or pairs: CD:UC.")
    ] = None,
    reference: Annotated[
        Names, _option("LEVEL...", "The level that others are compared with, or COLUMN=LEVEL for each.")
    ] = None,
    baseline: Annotated[
        str | None, _option("COLUMN=LEVEL", "Adjust each taxon for its own value in the subject's baseline.")
    ] = None,
    period: Annotated[
        str | None, _option("NAME", "In a crossover, the column of periods with a baseline each.")
    ] = None,
    where: Annotated[Names, _option("CONDITION...", "Keep only these samples: day=49, 'age>=18'.")] = None,
    time: Annotated[
        str | None, _option("NAME", "The column of times, for a series and for trajectories.")
    ] = None,
    within_subjects: Annotated[
        str, _option("CHOICE", "auto, true (compare each subject only with itself) or false.")
    ] = "auto",
    coordinates: Annotated[
        Names, _option("NAME...", "Where each sample was taken: east north, or latitude longitude.")
    ] = None,
    ignore_columns: Annotated[
        Names, _option("NAME...", "Columns that the check for unnamed structure passes over.")
    ] = None,
    method: Annotated[str, _option("NAME", "omnibus, zinql, quasi or tobit.")] = "omnibus",
    inference: Annotated[str, _option("NAME", "calibrated, or published: the paper's test.")] = "calibrated",
    hypothesis: Annotated[str | None, _option("NAME", "For tobit: abundance, presence or joint.")] = None,
    depth: Annotated[str | None, _option("NAME", "The column of total reads, if not the row sums.")] = None,
    min_depth: Annotated[float, _option("READS", "Drop samples with fewer reads.")] = 0,
    exclude: Annotated[
        Names, _option("TAXON...", "Take taxa out, by ID or by a name in their lineage.")
    ] = None,
    normalization: Annotated[str, _option("NAME", "total, reference (to typical taxa) or none.")] = "total",
    spike_in: Annotated[Names, _option("TAXON...", "Taxa added in equal amounts.")] = None,
    load: Annotated[str | None, _option("NAME", "The column of measured total load.")] = None,
    min_prevalence: Annotated[float, _option("FRACTION", "Rarer taxa are not tested.")] = 0.1,
    correction: Annotated[str, _option("NAME", "fdr_bh, fdr_weighted, fdr_by, holm, none, ...")] = "fdr_bh",
    alpha: Annotated[float, _option("LEVEL", "The largest significant q-value.")] = 0.05,
    seed: Annotated[int, _option("N", "Seeds the published ZINQ-L test.", min=0, max=2**32 - 1)] = 0,
    jobs: Annotated[int, _option("N", "The number of threads; -1 for all available cores.")] = -1,
    rank: Annotated[
        Names,
        _option(
            "NAME...", "Sum taxa to these ranks, such as genus family, or to another column of the taxonomy."
        ),
    ] = None,
    taxonomy: Annotated[
        list[Path] | None, _option("FILE...", "A taxonomy artifact or table, or one for each table.")
    ] = None,
    orientation: Annotated[str | None, _option("NAME", "samples_as_rows or samples_as_columns.")] = None,
    table_columns: Annotated[
        Names,
        _option("NAME...", "The table's column of IDs or, in a long table, those of sample taxon abundance."),
    ] = None,
    first_taxon: Annotated[
        str | None, _option("NAME", "The first taxon, in a table that starts with sample information.")
    ] = None,
    last_taxon: Annotated[
        str | None, _option("NAME", "The last taxon, in a table that ends with sample information.")
    ] = None,
    id_column: Annotated[str | None, _option("NAME", "The metadata column of sample IDs.")] = None,
    drop_unmatched: Annotated[
        bool, _flag("--drop-unmatched", "Leave out samples that have no metadata.")
    ] = False,
    merge_labels: Annotated[bool, Option(help="Join labels that differ only by case or spaces.")] = True,
    missing: Annotated[
        Names, _option("CODE...", "Your own codes for missing metadata: -9, or bmi=0 for one column.")
    ] = None,
    date_order: Annotated[str | None, _option("ORDER", "dmy or mdy, where the dates leave it open.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The table's worksheet or R object.")] = None,
    metadata_sheet: Annotated[str | None, _option("NAME", "The metadata's worksheet or R object.")] = None,
    layer: Annotated[str | None, _option("NAME", "The layer of an h5ad file to test.")] = None,
    decimal: Annotated[str | None, _option("MARK", "The decimal mark: '.' or ','.")] = None,
    encoding: Annotated[str, _option("NAME", "The encoding of text files.")] = "utf-8",
    metadata_encoding: Annotated[str | None, _option("NAME", "The metadata's, if it differs.")] = None,
    title: Annotated[str | None, _option("TEXT", "What the study is, at the top of the report.")] = None,
    labels: Annotated[
        str | None, _option("NAME", "The column of the taxonomy that names the taxa in the report.")
    ] = None,
    h5ad: Annotated[bool, _flag("--h5ad", "Also write data and results to results.h5ad.")] = False,
    overwrite: Annotated[bool, _flag("--overwrite", "Replace earlier results in DIR.")] = False,
) -> None:
    """Test every taxon of a table, and write the results and a report."""
    with quick_imports():
        from skda._kernels.ahead import compiling_ahead
    with compiling_ahead(granted_cores(jobs) if method == "omnibus" else 1) as finish_compiling:
        with quick_imports():
            from skda.cli._run import run
        run(ctx.params, ctx.meta["typed"], finish_compiling)


#: The options of ``skda test`` that a scan has no use for.
_ONLY_OF_TEST = {
    *("variable", "cohort", "by", "one_at_a_time", "contrasts", "baseline", "period"),
    *("method", "inference", "hypothesis", "seed", "title", "labels", "h5ad"),
}


def _with_options_of_test(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a command's options from its signature."""
    *given, _ = signature(command).parameters.values()
    left_out = _ONLY_OF_TEST | {parameter.name for parameter in given}
    shared = [each for name, each in signature(analyse).parameters.items() if name not in left_out]
    command.__signature__ = Signature([*given, *shared])  # type: ignore[attr-defined]
    return command


@_with_options_of_test
def scan(
    ctx: typer.Context,
    table: Annotated[list[Path], Argument(metavar="TABLE", help="The table of taxa, as for skda test.")],
    variables: Annotated[
        Path, _option("FILE", "A table of metabolites, genotypes or the like: CSV, TSV, xlsx or h5ad.")
    ],
    output: Annotated[Path, _option("DIR", "The folder for the hits and the heatmap.")],
    max_pvalue: Annotated[
        float | None, _option("P", "Keep only the pairs up to this p-value, and write them to pairs.tsv.")
    ] = None,
    normalization: Annotated[str, _option("NAME", "total or none.")] = "total",
    rank: Annotated[Names, _option("NAME", "Sum taxa to this rank, such as genus.")] = None,
    time: Annotated[str | None, _option("NAME", "The column of times, for a series.")] = None,
    **shared: Any,
) -> None:
    """Test every taxon against every variable of a second table, and write the hits and a heatmap."""
    of_test = signature(analyse).parameters
    defaults = {name: of_test[name].default for name in _ONLY_OF_TEST} | {"variable": None}
    with quick_imports():
        from skda._kernels.ahead import compiling_ahead
    with compiling_ahead(granted_cores(shared["jobs"])) as finish_compiling:
        with quick_imports():
            from skda.cli._scan import run
        run(defaults | ctx.params, finish_compiling)
