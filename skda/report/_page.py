"""What the page says."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from anndata import AnnData
from jinja2 import Environment, PackageLoader, StrictUndefined

from skda import __version__
from skda._inputs.model.study import FEW_SUBJECTS
from skda._multi.tester import MultiTaxonTester
from skda._results.names import words
from skda.pl._families import Family
from skda.report._figures import draw_figures
from skda.report._hits import tabulate_hits
from skda.report._methods import describe_methods
from skda.report._outcome import Part, Run, headline, read_run

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "statsmodels", "numba", "anndata", "matplotlib")
_MOST_NAMED = 5
#: A word of more letters, such as a sequence, may break anywhere.
_LONGEST_WORD = 24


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
    return render(adata, read_run(adata, tester), time, warnings, command, seed)


def render(
    adata: AnnData, run: Run, time: str | None, warnings: Sequence[str], command: str | None, seed: int | None
) -> str:
    """`warnings` is read only after the figures, which may add to it."""
    results, parts, record = run.results, run.parts, adata.uns.get("skda_read", {})
    methods, references = describe_methods(run.tester, parts)
    figures = list(draw_figures(adata, run, time))
    cautions = [caution for part in parts for caution in part.summary.design.cautions]
    environment = Environment(
        loader=PackageLoader("skda.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["words"] = _breakable
    return environment.get_template("report.html").render(
        title=_some([family.variable for family in results.families]),
        headline=headline(run),
        warnings=list(dict.fromkeys([*cautions, *warnings])),
        outcomes=run.outcomes,
        ranked=any(family.rank for family in results.families),
        hits=tabulate_hits(results, {f: _flag(part, f) for part in parts for f in part.results.families}),
        units=_units(results.contrasts),
        figures=figures,
        designs={part.name: part.summary.facts() for part in parts},
        record=record,
        left_out=_left_out(record, parts),
        methods=methods,
        references=references,
        command=command,
        seed=getattr(run.tester.estimator, "random_state", "none") if seed is None else seed,
        versions={"skda": __version__, "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )


def _breakable(text: str) -> list[str]:
    return [word[k : k + _LONGEST_WORD] for word in words(text) for k in range(0, len(word), _LONGEST_WORD)]


def _some(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def _flag(part: Part, family: Family) -> str:
    """Names the compared levels that have very few subjects."""
    sizes = {level: subjects for level, (_, subjects) in part.summary.design.per_level.items()}
    compared = [family.level, family.reference] if family.level in sizes else sizes
    return "; ".join(
        f"only {sizes[level]} subjects in {level}"
        for level in compared
        if sizes.get(level, FEW_SUBJECTS) < FEW_SUBJECTS
    )


def _units(families: Sequence[Family]) -> list[str]:
    units: dict[str, list[str]] = {}
    for family in families:
        units.setdefault(family.unit, []).append(family.variable)
    whose = {unit: f" of {_some(names)}" if len(units) > 1 else "" for unit, names in units.items()}
    presence = dict.fromkeys(family.presence_unit for family in families if family.presence_unit)
    return [
        *(f"The effect{whose[unit]} is the {unit}." for unit in list(units)[:_MOST_NAMED]),
        *(f"The presence effect is the {unit}." for unit in presence),
    ]


def _left_out(record: dict[str, Any], parts: Sequence[Part]) -> dict[str, list[str]]:
    """Full lists of names by cause, where the sentences give only the first few."""
    lists = {
        f"Not read: {why.replace('_', ' ')}": list(ids) for why, ids in record.get("left_out", {}).items()
    }
    for part in parts:
        for why, ids in part.summary.design.dropped.items():
            lists.setdefault(f"Not analysed: {why}", []).extend(ids)
    return {why: list(dict.fromkeys(ids)) for why, ids in lists.items()}
