"""What a table's values are divided by."""

from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Ints
from skda._design.scale import NORMALIZATIONS, Scale
from skda._inputs.arguments import amounts, find_taxa
from skda._inputs.ids import id_strings
from skda._inputs.measures import scale_of
from skda._inputs.messages import check_choice
from skda._inputs.study import Study
from skda._inputs.table import Table
from skda._methods.reference import FEWEST_CANDIDATES, find_reference

_MOST_CANDIDATES = 300


def choose_scale(
    table: Table, frame: pd.DataFrame, normalization: str, depth: Any, spike_in: Any, load: Any
) -> tuple[Scale, Ints]:
    """The scale of each sample, and the positions of any spike-in taxa."""
    check_choice("normalization", normalization, NORMALIZATIONS)
    given = [name for name, value in (("spike_in", spike_in), ("load", load)) if value is not None]
    if normalization == "total" and len(given) == 1:
        normalization = given[0]
    if given != [normalization] * (normalization in ("spike_in", "load")):
        raise ValueError(
            "Choose one normalization: 'spike_in' with the taxa named by `spike_in`, "
            "'load' with the column named by `load`, or another with neither."
        )
    scale = scale_of(table, amounts(depth, frame, "depth"), normalise=normalization != "none")
    spikes = find_taxa(table, [] if spike_in is None else spike_in)
    if normalization == "spike_in":
        if not len(spikes):
            raise ValueError("`spike_in` names no taxa.")
        reads = next(table.chunks(np.arange(table.n), spikes, len(spikes))).sum(axis=0)
        return scale.absolute(reads * scale.to_reads, normalization), spikes
    loads = amounts(load, frame, "load")
    if loads is not None:
        return scale.absolute(scale.divisor / np.where(loads == 0, np.inf, loads), normalization), spikes
    return scale, spikes


def use_reference_taxa(table: Table, study: Study, positives: Ints) -> pd.Index:
    """Rescale `study` by the taxa that hold still, sought among the most prevalent, and name them."""
    order = np.lexsort((id_strings(table.taxa), -positives))
    candidates = order[positives[order] >= max(3, 0.1 * len(study.rows))][:_MOST_CANDIDATES]
    if len(candidates) < FEWEST_CANDIDATES:
        raise ValueError(
            f"normalization='reference' needs at least {FEWEST_CANDIDATES} taxa that are found in a tenth "
            f"of the samples, and this table has {len(candidates)}."
        )
    columns = np.sort(candidates)
    values = next(table.chunks(study.rows, columns, len(columns)))[np.searchsorted(columns, candidates)]
    designs = [c.design for c in study.directions() if c.obstacle is None] or [study.design]
    scale = study.design.scale
    reference = find_reference(designs, values * scale.to_reads)
    chosen = reference.chosen
    study.rescale(scale.absolute(reference.divisor, "reference", reference.error))
    study.summary.notes.append(f"The reference is {chosen.sum()} of the {len(chosen)} most prevalent taxa.")
    return table.taxa[np.sort(candidates[chosen])]
