"""What a table's values are divided by."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.forms import with_functional_forms
from skda._design.model.arguments import amounts
from skda._design.model.facts import ReferenceTaxa
from skda._design.model.study import Study
from skda._design.within import choose_subjects, with_subject_means
from skda._inputs.ids import id_strings
from skda._inputs.table.measures import scale_of
from skda._inputs.table.scale import NORMALIZATIONS, DepthSource, Scale
from skda._inputs.table.selection import sum_of_taxa
from skda._messages import check_choice
from skda._multi.dataset import Dataset
from skda._multi.reference import FEWEST_CANDIDATES, find_reference
from skda._spelling import option

_MOST_CANDIDATES = 300


def choose_scale(
    dataset: Dataset, settings: Any, cohorts: Mapping[str, Bools]
) -> tuple[Scale, dict[str, Scale]]:
    """The scale of each sample, and the same under each cohort's own description."""
    table = dataset.table
    frame = dataset.frame
    normalization = settings.normalization
    spike_in = settings.spike_in
    load = settings.load
    check_choice("normalization", normalization, NORMALIZATIONS)
    given = [name for name, value in (("spike_in", spike_in), ("load", load)) if value is not None]
    if normalization == "total" and len(given) == 1:
        normalization = given[0]
    needed = [normalization] if normalization in ("spike_in", "load") else []
    if given != needed:
        raise ValueError(
            f"Choose one normalization: 'spike_in' with the taxa named by {option('spike_in')}, "
            f"'load' with the column named by {option('load')}, or another with neither."
        )
    depth = amounts(settings.depth, frame, "depth")
    normalise = normalization != "none"
    parts = {name: scale_of(table, depth, normalise, np.flatnonzero(rows)) for name, rows in cohorts.items()}
    scale = _joined(parts, cohorts, table.n) if cohorts else scale_of(table, depth, normalise)
    if dataset.excluded.any() and normalise:
        scale = _without(scale, sum_of_taxa(table, dataset.excluded), table.totals)
    if normalization == "spike_in":
        if dataset.spiked is None:
            raise ValueError("`spike_in` names no taxa.")
        scale = scale.divided_by(dataset.spiked * scale.to_reads, normalization)
    elif (loads := amounts(load, frame, "load")) is not None:
        scale = scale.divided_by(scale.size_factor / np.where(loads == 0, np.inf, loads), normalization)
    return scale, {
        name: replace(scale, kind=part.kind, source=part.source, counted=part.counted)
        for name, part in parts.items()
    }


def _without(scale: Scale, excluded: Floats, totals: Floats) -> Scale:
    """As if the `excluded` part of each sample's values had never been read."""
    nothing_left = excluded >= totals * (1 - 1e-9)
    total = np.maximum(scale.total - excluded * scale.to_reads, 0.0)
    depth = scale.depth
    if scale.source is not DepthSource.UNKNOWN:
        depth = total * np.divide(depth, scale.total, out=np.ones(len(total)), where=scale.total > 0)
    empty = scale.empty | (total == 0) | (nothing_left & (excluded > 0))
    return replace(scale, size_factor=total, total=total, depth=depth, empty=empty)


def _joined(scales: Mapping[str, Scale], cohorts: Mapping[str, Bools], n: int) -> Scale:
    """One cohort may come as counts, and another as percentages."""
    first = next(iter(scales.values()))
    arrays = {name: np.ones(n) for name in ("to_reads", "size_factor", "total", "depth", "smallest")}
    arrays["empty"] = np.zeros(n, bool)
    for cohort, scale in scales.items():
        for name, values in arrays.items():
            values[cohorts[cohort]] = getattr(scale, name)
    return replace(first, **arrays)  # type: ignore[arg-type]


def _as_adjusted(design: Design, calibrated: bool) -> Design:
    """With what its test will be adjusted for, as far as that leaves the variable testable."""
    subjects, _ = choose_subjects(design, calibrated)
    with_forms = with_functional_forms(design)
    design = design if with_forms.skip_reason else with_forms
    within = design if subjects is None else with_subject_means(design, subjects)
    return design if within.skip_reason else within


def use_reference_taxa(dataset: Dataset, study: Study, calibrated: bool) -> None:
    """Rescale `study` by the taxa that change as the typical one does, sought among the most prevalent."""
    table = dataset.table
    positives = table.taxon_sums(study.rows)[0] * ~dataset.excluded
    order = np.lexsort((id_strings(table.taxa), -positives))
    candidates = order[positives[order] >= max(3, 0.1 * len(study.rows))][:_MOST_CANDIDATES]
    if len(candidates) < FEWEST_CANDIDATES:
        raise ValueError(
            f"{option('normalization', 'reference')} needs at least {FEWEST_CANDIDATES} taxa that are found "
            f"in a tenth of the samples, and this table has {len(candidates)}."
        )
    columns = np.sort(candidates)
    values = next(table.chunks(study.rows, columns, len(columns)))[np.searchsorted(columns, candidates)]
    designs = [design for design in study.directions() if design.skip_reason is None] or [study.design]
    designs = [_as_adjusted(design, calibrated) for design in designs]
    scale = study.design.scale
    reference = find_reference(designs, values * scale.to_reads)
    chosen = reference.chosen
    study.rescale(
        scale.divided_by(reference.size_factor, "reference", reference.error),
        table.taxa[np.sort(candidates[chosen])],
    )
    study.summary.reference_taxa = ReferenceTaxa(int(chosen.sum()), len(chosen))
