"""Puts the page together from its template, its scripts and its data."""

import platform
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from anndata import AnnData
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from skda._design.model.terms import require_column
from skda._messages import joined
from skda._multi.tester import MultiTaxonTester
from skda._results.evidence import explain_intervals
from skda._results.family import strongest, variable_words
from skda._results.names import Labels
from skda._results.overview import main_analyses
from skda._results.paragraph import references
from skda._results.results import Results
from skda.report import _findings
from skda.report._data import first_taxa, page_data
from skda.report._families import check_labels, label_taxa, read_families
from skda.report._privacy import (
    command_without_folders,
    paths_in,
    private_ids,
    public_names,
    without_folders,
    without_ids,
)
from skda.report._study import cautions, describe_designs, describe_study, describe_subsampling
from skda.report._table import check_same_taxa

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "statsmodels", "numba", "anndata", "plotly")
#: They become one script, in this order.
_SCRIPTS = (
    "data", "words", "elements", "state", "filter", "table", "save", "figure", "effects", "volcano",
    "overview", "samples", "community", "time", "survival", "taxon", "main",
)  # fmt: skip
_MOST_NAMED = 5
_MOST_FINDINGS = 20
_MOST_DESIGNS = 50
_MOST_DECISIONS = 200
#: In the record of the reading, the samples that ``--where`` did not keep.
_NOT_CHOSEN = "samples_not_chosen"


def to_html(
    adata: AnnData,
    tester: MultiTaxonTester,
    *,
    title: str | None = None,
    labels: Labels = None,
    time: str | None = None,
    warnings: Sequence[str] = (),
    command: str | None = None,
    seed: int | None = None,
) -> str:
    """Return a report as one page of HTML that needs no other file and no network.

    It holds each taxon's value in each sample, but no IDs other than those of samples that were left out.

    Parameters
    ----------
    adata : AnnData
        The study. If :func:`skda.read` made it, the report also says what the reading left out.
    tester : MultiTaxonTester
        A tester fitted to it, with a `variable` from its ``obs``.
    title : str, optional
        What the study is, for the top of the page.
    labels : str or mapping, optional
        A column of ``var``, or a label for each taxon ID. A taxon without one is labelled from its ID.
    time : str, optional
        The column of sampling times, for a plot of each taxon over time. By default, the tester's `time`.
    warnings : list of str, optional
        Warnings to show at the top.
    command : str, optional
        The command that ran the analysis. Its files are named without their folders.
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
    check_same_taxa(adata, tester)
    check_labels(adata, labels)
    results = tester.results_
    taxa = label_taxa(results, labels)
    families = read_families(results, taxa)
    shown = set(strongest(families, _MOST_FINDINGS))
    tested_time = results.analyses[0].design.time
    if time is not None:
        time = require_column(time, adata.obs.columns, "time")
    elif tested_time in adata.obs:
        time = tested_time
    record = adata.uns.get("skda_read", {})
    left_out = _left_out(record, results)
    paths = paths_in(command or "")
    not_chosen = record.get("left_out", {}).get(_NOT_CHOSEN, ())
    ids = private_ids(adata.obs, results).union(not_chosen)
    public = public_names(adata.obs, results).union(*left_out.values())
    shared_facts, designs = describe_designs(results, adata.obs)
    data = page_data(adata, results, families, shown, taxa, time, tester.n_jobs)
    page = files("skda.report") / "page"
    return _template(lambda text: without_ids(without_folders(text, paths), ids, public)).render(
        title=title,
        variables=joined(dict.fromkeys(map(variable_words, results.analyses)), _MOST_NAMED),
        results=results,
        families=families,
        findings=_findings,
        shown=shown,
        labels=taxa,
        about_intervals=explain_intervals(families[0], results.correction is not None),
        first_taxa=first_taxa(families),
        study=describe_study(results),
        subsampling=describe_subsampling(results),
        warnings=list(dict.fromkeys([*cautions(results), *warnings])),
        methods=results.methods(),
        decisions=results.decisions(),
        most_decisions=_MOST_DECISIONS,
        references=references(results),
        shared_facts=shared_facts,
        designs=designs,
        most_designs=_MOST_DESIGNS,
        record=record,
        left_out=left_out,
        n_not_chosen=len(not_chosen),
        command=command_without_folders(command or ""),
        seed=getattr(tester.estimator, "random_state", None) if seed is None else seed,
        versions={"skda": results.version, "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        data=data,
        style=(page / "report.css").read_text("utf-8"),
        script="\n".join((page / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )


def _template(redacted: Callable[[str], str]) -> Template:
    """`redacted` takes folders and IDs out of a message."""
    environment = Environment(
        loader=PackageLoader("skda.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["redacted"] = redacted
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html")


def _left_out(record: Mapping[str, Any], results: Results) -> dict[str, list[str]]:
    """Full lists of names by cause, where the sentences give only the first few."""
    lists = {
        f"Not read: {why.replace('_', ' ')}": list(ids)
        for why, ids in record.get("left_out", {}).items()
        if why != _NOT_CHOSEN
    }
    for analysis in main_analyses(results):
        for why, ids in analysis.design.dropped.items():
            lists.setdefault(f"Not analysed: {why}", []).extend(ids)
    summed = results.sums[results.analyses[0].rank]
    if summed.groups is not None and (summed.groups < 0).any() and results.input_taxa is not None:
        lists["Taxa taken out before the others were summed"] = list(results.input_taxa[summed.groups < 0])
    return {why: list(dict.fromkeys(ids)) for why, ids in lists.items()}
