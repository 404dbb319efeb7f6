"""Which of a run's tests a plot shows, and how it names them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skda._arrays import Ints
from skda._design.model.contrasts import REST, Contrast, ContrastKind, find_contrast
from skda._messages import listed
from skda._results.family import Family
from skda._results.names import Label, Labels, taxon_labels
from skda._results.results import Results

#: The words of these contrasts name their variable already.
_NAMED_BY_VARIABLE = (ContrastKind.SLOPE, ContrastKind.INDICATOR, ContrastKind.COLUMN, ContrastKind.SURVIVAL)


def as_results(source: Any, key: str = "skda") -> Results:
    if isinstance(source, Results):
        return source
    if isinstance(source, AnnData):
        return Results.from_anndata(source, key)
    if isinstance(source, pd.DataFrame) and {"pvalue", "significant"} <= set(source.columns):
        return Results.from_table(source)
    if isinstance(source, BaseEstimator):
        check_is_fitted(source)
        if hasattr(source, "results_"):
            return source.results_
    raise TypeError(
        "Expected a fitted MultiTaxonTester, its `results_`, the DataFrame from its `test()` or "
        "`associations()`, or an AnnData after `skda.tl.differential_abundance`, "
        f"not {type(source).__name__}."
    )


def find_family(results: Results, level: object = None, **which: Any) -> Family:
    """`level` may also be a cell of the long table's column ``comparison``."""
    analysis = results.analysis(**which)
    by_words = [contrast for contrast in analysis.contrasts.values() if contrast.words == level]
    contrast = by_words[0] if by_words else find_contrast(level, analysis.contrasts)
    return Family(analysis, contrast, results.alpha)


def choose_taxa(family: Family, taxa: Sequence[str] | None, count: int) -> Ints:
    """The positions of the taxa named or, by default, of the strongest."""
    if taxa is None:
        return family.ranked[:count]
    named = pd.Index([taxa] if isinstance(taxa, str) else taxa)
    unknown = named.difference(family.taxa)
    if len(unknown):
        raise ValueError(f"Unknown taxon {listed(unknown)}. The taxa are {listed(family.taxa, 20)}.")
    return family.taxa.get_indexer(named)


def taxon_names(family: Family, taxa: pd.Index, taxonomy: pd.DataFrame | None, labels: Labels) -> list[Label]:
    annotations = family.analysis.taxa if taxonomy is None else taxonomy
    return taxon_labels(annotations.reindex(taxa), labels)


def plot_title(family: Family, with_variable: bool = False) -> str:
    """What was compared with what, and in which subset."""
    analysis = family.analysis
    variable = analysis.variable
    title = _comparison(family)
    names_variable = family.contrast is not None and family.contrast.kind in _NAMED_BY_VARIABLE
    if with_variable and variable and not names_variable:
        title = f"{variable}, {title}"
    return f"{title}, in {analysis.subset}" if analysis.subset else title


def _comparison(family: Family) -> str:
    if family.step != 1:
        return f"{family.per_step} of {family.analysis.variable}"
    if family.contrast is not None:
        if family.contrast.kind == ContrastKind.INDICATOR:
            return f"{family.contrast.level}: {family.contrast.words}"
        return family.contrast.level if family.is_survival else family.contrast.words
    references = {contrast.reference for contrast in family.analysis.contrasts.values()}
    words = f"any difference in {family.analysis.variable}".removesuffix(" in ")
    if len(references) > 1 or references & {None, REST}:
        return words
    return f"{words} (reference: {references.pop()})"


def side_labels(family: Family) -> tuple[str, str]:
    """What a negative and a positive effect mean, in a few words."""
    contrasts = list(family.analysis.contrasts.values()) if family.contrast is None else [family.contrast]
    labels = {
        _side_labels(contrast, family.analysis.variable, alone=len(contrasts) == 1) for contrast in contrasts
    }
    if len(labels) > 1:
        return "lower than the reference", "higher than the reference"
    return labels.pop()


def _side_labels(contrast: Contrast, variable: str, alone: bool) -> tuple[str, str]:
    match contrast.kind:
        case ContrastKind.SURVIVAL:
            return "lower risk with more of the taxon", "higher risk with more of the taxon"
        case ContrastKind.INTERACTION:
            return "falls more, or rises less", "rises more, or falls less"
        case ContrastKind.TREND:
            return "falls along the trend", "rises along the trend"
        case ContrastKind.INDICATOR:
            return f"lower where {contrast.level} is 1", f"higher where {contrast.level} is 1"
        case ContrastKind.AGAINST_REST:
            return "lower than in all the others", "higher than in all the others"
        case ContrastKind.LEVELS if alone:
            is_number = variable and contrast.level.isdigit()
            where = f"where {variable} is {contrast.level}" if is_number else f"in {contrast.level}"
            return f"lower {where}", f"higher {where}"
        case ContrastKind.LEVELS:
            return "lower than the reference", "higher than the reference"
    number = contrast.level if alone else "that column of the term"
    return (f"falls with {number}", f"rises with {number}") if number else ("lower", "higher")
