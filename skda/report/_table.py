"""The results as tab-separated text."""

import csv
import re
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.utils.validation import check_is_fitted

from skda._inference.intervals import INTERVAL_COLUMNS
from skda._inputs.table.lineage import rank_table
from skda._multi.tester import MultiTaxonTester
from skda._results.analysis import Analysis
from skda._results.overview import main_analyses
from skda._route.columns import level_column

_PER_LEVEL = (
    "pvalue", "qvalue", "significant", *INTERVAL_COLUMNS, "status", "presence_effect", "presence_pvalue",
    "effect_status", "direction",
)  # fmt: skip
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_BLOCK_CELLS = 1_000_000


def check_same_taxa(adata: AnnData, tester: MultiTaxonTester) -> None:
    check_is_fitted(tester)
    if not tester.ranks_ and not adata.var_names.equals(tester.results_.input_taxa):
        raise ValueError("The tester was fitted to other taxa than this AnnData has.")


def to_tsv(adata: AnnData, tester: MultiTaxonTester) -> str:
    """Return the results as tab-separated text, with a row per input taxon.

    With several subsets, variables or ranks, each has its own rows, and columns that name it.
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
    check_same_taxa(adata, tester)
    results = tester.results_
    subsets = results.subsets
    variables = results.variables
    places = {name: place for place, name in enumerate(product(subsets or [""], variables))}
    tables = []
    for analysis in sorted(main_analyses(results), key=lambda one: places[one.subset, one.variable]):
        names = {"subset": analysis.subset} if subsets else {}
        if len(variables) > 1:
            names["variable"] = analysis.variable
        if len(results.ranks) > 1:
            names["rank"] = analysis.rank
        lineages = rank_table(analysis.taxa if analysis.rank else adata.var.loc[analysis.taxa.index])
        columns = [pd.DataFrame(names, lineages.index), *_by_level(analysis), lineages]
        tables.append(pd.concat(columns, axis=1).rename_axis("taxon").reset_index())
    return as_tsv(pd.concat(tables) if len(tables) > 1 else tables[0])


def to_associations_tsv(adata: AnnData, tester: MultiTaxonTester, *, rank: str | None = None) -> str:
    """Return ``tester.associations()`` as tab-separated text, with each taxon's known ranks.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.

    Parameters
    ----------
    adata : AnnData
        The study, with any taxonomy in ``var``.
    tester : MultiTaxonTester
        A tester fitted to it.
    rank : str, optional
        The rank of the study's taxa, for the column ``rank`` if the tester summed to none.

    Returns
    -------
    str
        The content of ``associations.tsv``.

    Examples
    --------
    >>> import skda.report
    >>> study = skda.datasets.make_case_control_study()
    >>> tester = skda.MultiTaxonTester(variable="group").fit(study)
    >>> skda.report.to_associations_tsv(study, tester).split()[:4]
    ['taxon', 'rank', 'variable', 'level']
    """
    check_same_taxa(adata, tester)
    table = tester.associations()
    if not tester.ranks_:
        lineages = rank_table(adata.var)
        lacking = lineages.drop(columns=table.columns, errors="ignore")
        table = table.assign(rank=rank or "").join(lacking, on="taxon")
    return as_tsv(table)


def _by_level(analysis: Analysis) -> list[pd.DataFrame]:
    """The variable's own test and, if it has several contrasts, the main columns of each."""
    overall = analysis.table()
    levels = list(analysis.contrasts)
    if len(levels) == 1:
        return [overall]
    return [
        overall.drop(columns=[level_column("effect", level) for level in levels], errors="ignore"),
        *(analysis.table(level).filter(_PER_LEVEL).add_suffix(level_column("", level)) for level in levels),
    ]


def _defuse(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_START.match(cell) else cell


def _cells(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=object, na_value=None)
    codes, distinct = pd.factorize(column)
    return np.array([*map(_defuse, distinct), None], dtype=object)[codes]


def as_tsv(table: pd.DataFrame) -> str:
    """Most cells of a large table are empty, which the csv module passes faster than pandas does."""
    lines: list[str] = []
    step = 1 + _BLOCK_CELLS // table.shape[1]
    # Before Python 3.13, a cell with a carriage return is quoted only if lines end with one.
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter="\t", lineterminator="\r\n")
    writer.writerow(map(_defuse, table))
    for start in range(0, len(table), step):
        block = table.iloc[start : start + step]
        writer.writerows(zip(*(_cells(column) for _, column in block.items()), strict=True))
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)
