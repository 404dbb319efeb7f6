"""All results in one flat table."""

import csv
import re
from io import StringIO

import pandas as pd
from anndata import AnnData

from skda._inference.intervals import INTERVAL_COLUMNS
from skda._inputs.lineage import rank_table
from skda._methods.columns import level_column
from skda._multi.tester import MultiTaxonTester, contrast_levels

_PER_LEVEL = (
    "pvalue", "qvalue", "significant", *INTERVAL_COLUMNS, "status", "presence_effect", "presence_pvalue",
    "effect_status", "direction",
)  # fmt: skip
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")


def check_same_taxa(adata: AnnData, tester: MultiTaxonTester) -> None:
    if not tester.test().index.equals(adata.var_names):
        raise ValueError("The tester was fitted to other taxa than this AnnData has.")


def flat_results(adata: AnnData, tester: MultiTaxonTester) -> pd.DataFrame:
    """The overall test, then each level's contrast, then the taxonomy."""
    check_same_taxa(adata, tester)
    overall = tester.test()
    levels = contrast_levels(tester)
    overall = overall.drop(columns=[level_column("effect", level) for level in levels], errors="ignore")
    contrasts = [
        tester.test(level).filter(_PER_LEVEL).add_suffix(level_column("", level)) for level in levels
    ]
    return pd.concat([overall, *contrasts, rank_table(adata.var)], axis=1).rename_axis("taxon")


def _defuse(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_START.match(cell) else cell


def to_tsv(adata: AnnData, tester: MultiTaxonTester) -> str:
    """Return the results as tab-separated text, with a row per input taxon.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.

    Parameters
    ----------
    adata : AnnData
        The study, with any taxonomy in ``var``.
    tester : MultiTaxonTester
        A tester fitted to it.

    Returns
    -------
    str
        The content of ``results.tsv``.

    Examples
    --------
    >>> import skda.report
    >>> study = skda.datasets.make_case_control_study()
    >>> tester = skda.MultiTaxonTester(variable="group").fit(study)
    >>> skda.report.to_tsv(study, tester).split()[:3]
    ['taxon', 'pvalue', 'qvalue']
    """
    return _as_tsv(flat_results(adata, tester).reset_index())


def _as_tsv(table: pd.DataFrame) -> str:
    """Most cells of a large table are empty, which the csv module passes faster than pandas does."""
    columns = []
    for _, column in table.items():
        cells = column.to_numpy(dtype=object, na_value=None)
        columns.append(cells if column.dtype.kind in "biuf" else map(_defuse, cells))
    text = StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [map(_defuse, table), *zip(*columns, strict=True)]
    )
    return text.getvalue()
