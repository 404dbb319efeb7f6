"""What the page says."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import pandas as pd
from anndata import AnnData
from jinja2 import Environment, PackageLoader, StrictUndefined

from skda import __version__
from skda._methods.columns import level_column
from skda._multi.tester import MultiTaxonTester, contrast_levels
from skda.pl._names import short_names
from skda.pl._results import presence_unit
from skda.report._figures import table_figures, taxon_figures
from skda.report._methods import describe_methods
from skda.report._table import flat_results

_FEWEST_ROWS, _MOST_ROWS = 20, 2000
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "statsmodels", "numba", "anndata", "matplotlib")
_HEADINGS = {
    "pvalue": "p-value",
    "qvalue": "q-value",
    "effect": "Effect",
    "ci_low": "95% low",
    "ci_high": "95% high",
    "presence_effect": "Presence effect",
    "prevalence": "Prevalence",
    "driver": "Driver",
}
_LOSSES = ("Dropped", "Missing", "Aliased", "Taxa")


def to_html(
    adata: AnnData,
    tester: MultiTaxonTester,
    *,
    time: str | None = None,
    warnings: Sequence[str] = (),
    command: str | None = None,
    seed: int | None = None,
) -> str:
    """Return a report as one page of HTML that needs no other file and no network.

    Parameters
    ----------
    adata : AnnData
        The study. If :func:`skda.read` made it, the report also says what the reading left out.
    tester : MultiTaxonTester
        A tester fitted to it, with a `variable` from its ``obs``.
    time : str, optional
        The column of sampling times. With the tester's `subject`, it adds plots of trajectories.
    warnings : list of str, optional
        Warnings to show at the top.
    command : str, optional
        The command that ran the analysis.
    seed : int, optional
        The seed to record. By default, the estimator's `random_state`.

    Returns
    -------
    str
        The content of ``report.html``.

    Examples
    --------
    >>> import skda.report
    >>> study = skda.datasets.make_case_control_study()
    >>> tester = skda.MultiTaxonTester(variable="group").fit(study)
    >>> skda.report.to_html(study, tester).splitlines()[0]
    '<!DOCTYPE html>'
    """
    summary, record = tester.summary(), adata.uns.get("skda_read", {})
    methods, references = describe_methods(tester)
    environment = Environment(
        loader=PackageLoader("skda.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("report.html").render(
        summary=summary,
        warnings=warnings,
        design=[fact for fact in summary.facts() if fact[0] not in (*_LOSSES, "Result")],
        losses=[fact for fact in summary.facts() if fact[0] in _LOSSES],
        record=record,
        left_out=_left_out(record, tester),
        hits=_hits(adata, tester),
        levels={level: tester.summary(level).n_significant for level in contrast_levels(tester)},
        table_figures=list(filter(None, table_figures(adata, tester))),
        taxon_figures=list(filter(None, taxon_figures(adata, tester, time))),
        methods=methods,
        references=references,
        command=command,
        seed=getattr(tester.estimator, "random_state", "none") if seed is None else seed,
        versions={"skda": __version__, "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )


def _left_out(record: dict[str, Any], tester: MultiTaxonTester) -> dict[str, list[str]]:
    """Full lists of names by cause, where the sentences give only the first few."""
    read = {f"Not read: {why.replace('_', ' ')}": ids for why, ids in record.get("left_out", {}).items()}
    dropped = {f"Not analysed: {why}": ids for why, ids in tester.design_.dropped.items()}
    return {why: list(ids) for why, ids in (read | dropped).items()}


def _hits(adata: AnnData, tester: MultiTaxonTester) -> dict[str, Any]:
    """The significant taxa, topped up with the nearest others."""
    table = flat_results(adata, tester)
    size = min(max(table["significant"].sum(), _FEWEST_ROWS), _MOST_ROWS)
    table = table.loc[table["pvalue"].dropna().nsmallest(size).index]
    headings = dict(_HEADINGS)
    for level in contrast_levels(tester):
        headings |= {
            level_column(name, level): f"{_HEADINGS[name]}: {level}"
            for name in ("qvalue", "effect", "presence_effect")
        }
    shown = table.filter(list(headings)).dropna(axis=1, how="all")
    cells = [[None if pd.isna(cell) else cell for cell in row] for row in shown.itertuples(index=False)]
    names = short_names(adata.var.loc[table.index])
    return {
        "presence_unit": presence_unit(table) if "presence_pvalue" in table else None,
        "columns": [(headings[name], name != "driver") for name in shown],
        "rows": list(zip(table.index, names, table["significant"], cells, strict=True)),
    }
