"""Which figures a report has."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from sklearn.base import clone

from skda import pl
from skda._estimators.quasi import FlexibleQuasiLikelihood
from skda._estimators.tobit import JointMixtureTobit
from skda._multi.tester import MultiTaxonTester
from skda.pl._families import Family, Results
from skda.pl._heatmap import MOST_COLUMNS
from skda.report._image import Image, draw
from skda.report._outcome import Part, Run

_MOST_PARTS, _MOST_FORESTS = 6, 6
_TOP_TAXA = 3
_FOREST_SIZE, _HEATMAP_ROWS = (3.6, 4.0), (12, 36)


def draw_figures(adata: AnnData, run: Run, time: str | None) -> Iterator[tuple[str, list[Image]]]:
    """Headings with their images. Of many variables, those with most hits have figures of their own."""
    tester, results, parts = run.tester, run.results, run.parts
    ranks = dict.fromkeys(family.rank for family in results.families)
    by_rank = [results.only("rank", rank) for rank in ranks]
    if heatmaps := [_heatmap(found) for found in by_rank if len(found.contrasts) > 1]:
        yield "All contrasts", heatmaps
    strongest = sorted(parts, key=_weakness)[:_MOST_PARTS]
    for part in (part for part in parts if any(part is other for other in strongest)):
        yield f"{part.name}: all taxa", list(_table_figures(part.results))
        top = part.results.top(None, _TOP_TAXA)
        images = [image for taxon in top for image in _taxon_figures(adata, tester, part, taxon, time)]
        if len(parts) == 1 and len(top):
            images += _model_figures(adata, tester, top[0])
        yield f"{part.name}: the top taxa", images


def _weakness(part: Part) -> tuple[int, float]:
    return -part.summary.n_significant, part.results.main.numbers("pvalue").min()


def _heatmap(found: Results) -> Image:
    n_hits = np.any([family.significant for family in found.contrasts], axis=0).sum()
    rows = min(
        np.clip(n_hits, *_HEATMAP_ROWS), max(family.numbers("pvalue").count() for family in found.families)
    )
    rank = f" by {found.main.rank}" if found.main.rank else ""
    return draw(
        f"Each contrast's strongest taxa{rank}. The colour gives the direction and the q-value, and a "
        "significant cell holds its effect.",
        partial(pl.heatmap, found, top=rows),
        (0.55 * min(len(found.contrasts), MOST_COLUMNS), 0.19 * rows),
    )


def _table_figures(found: Results) -> Iterator[Image]:
    yield draw(
        "Each tested taxon's p-value against its effect. A taxon can be significant with a small effect "
        "if its presence or its spread changes.",
        partial(pl.volcano, found),
    )
    yield draw(
        "The p-values against those expected by chance. A lift along the whole line means that most taxa "
        "differ, or that the model lacks a subject or a confounder.",
        partial(pl.qq, found),
    )
    for family in found.contrasts[:_MOST_FORESTS]:
        if family.numbers("pvalue").notna().any():
            yield draw(
                "Effects and 95% intervals for the top taxa, significant ones in "
                "bold. A missing point is an effect that the data do not determine.",
                partial(pl.forest, replace(found, families=[family])),
                _FOREST_SIZE,
            )


def _verdict(family: Family, taxon: str) -> str:
    direction = "" if family.overall else family.text("direction")[taxon]
    verdict = direction if family.significant[taxon] else "not significant"
    return ", ".join(filter(None, [f"{family.words}: q = {family.numbers('qvalue')[taxon]:.2g}", verdict]))


def _taxon_figures(
    adata: AnnData, tester: MultiTaxonTester, part: Part, taxon: str, time: str | None
) -> Iterator[Image]:
    main = part.results.main
    # Of an interaction's columns, the one with fewest values gives the colour.
    columns = sorted(part.summary.design.columns, key=lambda name: (name == time, adata.obs[name].nunique()))
    yield draw(
        f"Abundance by {' and '.join(columns[:2])}, not adjusted for covariates. Boxes are the quartiles, "
        f"zeros included, and diamonds the means ({_verdict(main, taxon)}).",
        partial(pl.boxplot, adata, taxon, columns[1::-1], tester=tester),
    )
    if main.cohorts and not main.overall:
        yield draw(
            "The same taxon in each cohort, with 95% intervals.",
            partial(pl.cohort_forest, part.results, taxon),
        )
    if time is not None and tester.subject:
        subject = tester.subject if isinstance(tester.subject, str) else tester.subject[-1]
        by = None if columns[0] == time else columns[0]
        yield draw(
            "The same taxon over time: geometric means with 95% bands, and a line per subject.",
            partial(pl.trajectories, adata, taxon, time, subject, by, tester=tester),
        )


def _model_figures(adata: AnnData, tester: MultiTaxonTester, taxon: str) -> list[Image]:
    """Only where a one-taxon estimator can fit the same model again."""
    has_plot = isinstance(tester.estimator, FlexibleQuasiLikelihood | JointMixtureTobit)
    beyond = (tester.rank, tester.cohort, tester.strata, tester.baseline, tester.taxon_covariates)
    is_plain = (
        isinstance(tester.variable, str) and not any(beyond) and not isinstance(tester.subject, list | tuple)
    )
    if not (has_plot and is_plain and tester.design_.normalization == "total"):
        return []
    is_tobit = isinstance(tester.estimator, JointMixtureTobit)

    def plot(ax: Axes) -> Axes:
        design = {name: getattr(tester, name) for name in ("variable", "covariates", "reference")}
        model = clone(tester.estimator).set_params(**{k: v for k, v in design.items() if v is not None})
        model.fit(adata, taxon, subject=tester.subject or None, depth=tester.depth, layer=tester.layer)
        if is_tobit:
            return pl.tobit_fit(model, ax=ax)
        return pl.variance_function(model, adata, taxon, layer=tester.layer, ax=ax)

    return [draw(f"The {'Tobit model' if is_tobit else 'variance function'} of {taxon}.", plot)]
