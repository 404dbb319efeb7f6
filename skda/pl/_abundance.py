"""One taxon's abundance in each sample, and the axis that shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from skda._design.model.arguments import amounts, find_taxa, per_sample, table_metadata
from skda._inputs.metadata.columns import interpreted, read_column
from skda._inputs.metadata.order import rising_order, with_text_restored
from skda._inputs.table.measures import scale_of
from skda._inputs.table.pseudocount import without_pseudocounts
from skda._inputs.table.ranks import annotations_of
from skda._inputs.table.values import Table, obs_of
from skda._results.effect_words import (
    describe_qvalue,
    describe_result,
)
from skda._results.family import Family
from skda._results.names import Label, Labels, shorten, taxon_labels
from skda._results.results import Results
from skda._results.words import describe_abundance
from skda.pl._source import as_results
from skda.pl._text import (
    set_heading,
    set_labels,
)

_MOST_NUMERIC_GROUPS = 6
_MOST_EFFECTS = 3
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Abundance:
    """`values` are in the order of `metadata`, and NaN for samples that are left out."""

    name: Label
    unit: str
    values: np.ndarray
    metadata: pd.DataFrame
    references: dict[str, str]
    #: The taxon's ID, and the tests of it that were made on these samples.
    taxon: str
    tests: Sequence[Family] = ()
    #: If those tests are of several subsets, the column that tells them apart.
    by: str = ""

    @property
    def smallest(self) -> float:
        """The smallest positive value, or 1."""
        positive = self.values[self.values > 0]
        return float(positive.min()) if len(positive) else 1.0

    def column(self, name: str, role: str) -> pd.Series:
        return per_sample(name, self.metadata, role)

    def groups(self, by: str | None) -> pd.Categorical:
        if by is None:
            return pd.Categorical(["all samples"] * len(self.values))
        column = self.column(by, "group").where(~np.isnan(self.values))
        return read_groups(column, self.references.get(by))

    def group_names(self, levels: pd.Index, by: str | None) -> list[str]:
        """The groups' names, which say which was the test's reference."""
        reference = self.references.get(by or "")
        return [f"{shorten(level)} (reference)" if level == reference else shorten(level) for level in levels]

    def caption(self, columns: Sequence[str]) -> str:
        """The taxon's effects and q-values for the variables that read only these columns."""
        lines = []
        for test in self.tests:
            if not {*test.analysis.design.columns, self.by} - {""} <= set(columns):
                continue
            where = f", in {test.analysis.subset}" if self.by else ""
            position = test.taxa.get_loc(self.taxon)
            contrasts = test.by_contrast()
            if len(contrasts) > 1:
                lines.append(f"Any difference{where}: {describe_qvalue(test.numbers('qvalue')[position])}")
            for family in contrasts if len(contrasts) <= _MOST_EFFECTS else ():
                result = describe_result(family, position, "\n")
                # A slope or a hazard ratio says itself what it is per.
                what = "" if family.is_survival or family.is_per_unit else family.comparison
                heading = f"{what}{where}".removeprefix(", ")
                lines.append(f"{heading}: {result}" if heading else result[0].upper() + result[1:])
        return "\n".join(lines)

    def label_axes(self, ax: Axes, x: str, caption: str = "", above: float = 4) -> None:
        self.set_scale(ax)
        set_labels(ax, x, self.unit)
        set_heading(ax, self.name, caption, above)

    def set_scale(self, ax: Axes, most_ticks: int = 7) -> None:
        """A log scale that also has room for zeros."""
        lowest = int(np.floor(np.log10(self.smallest)))
        top = max(1.5 * np.nanmax(self.values, initial=0), 10.0 ** (lowest + 1))
        powers = range(lowest, int(np.floor(np.log10(top))) + 1)
        powers = powers[:: 1 + len(powers) // most_ticks]
        ax.set_yscale("symlog", linthresh=10.0**lowest, linscale=0.6 * powers.step)
        names = [f"10{str(power).translate(_SUPERSCRIPTS)}" for power in powers]
        ax.set_yticks([0, *(10.0**power for power in powers)], ["0", *names])
        ax.minorticks_off()
        ax.set_ylim(-0.3 * 10.0**lowest, top)


def read_groups(column: pd.Series, reference: str | None) -> pd.Categorical:
    """Levels, with the reference first and visits in the order of time, or thirds of a number."""
    values = read_column(column, as_factor=column.nunique() <= _MOST_NUMERIC_GROUPS)
    if isinstance(values, pd.Categorical):
        values = values.remove_unused_categories()
        order = rising_order(column, list(values.categories)) or list(values.categories)
        reference_first = sorted(order, key=lambda level: level != reference)
        return values.reorder_categories(reference_first)
    ends = np.unique(np.nanquantile(values, [1 / 3, 2 / 3, 1], method="lower"))
    codes = np.where(np.isnan(values), -1, np.searchsorted(ends, values))
    original = interpreted(column)
    style = {"M": "%Y-%m-%d", "m": ""}.get(original.dtype.kind, "g")  # dates, durations or numbers
    thirds = [original[codes == k] for k in range(len(ends))]
    names = [f"{third.min():{style}} to {third.max():{style}}" for third in thirds]
    return pd.Categorical.from_codes(codes, names)


def read_abundance(
    data: Any,
    taxon: str,
    metadata: Any,
    depth: Any,
    layer: str | None,
    tester: Any,
    subset: object,
    labels: Labels,
) -> Abundance:
    if tester is not None:
        return _as_tested(data, taxon, metadata, as_results(tester), subset, labels)
    if subset is not None:
        raise ValueError("`subset` needs `tester`, fitted with `by`.")
    table, _ = without_pseudocounts(Table(data, layer))
    frame, _ = table_metadata(table, data, metadata, None)
    position = find_taxa(table, [taxon])
    values = next(table.chunks(np.arange(table.n), position, 1))[0]
    scale = scale_of(table, amounts(depth, frame, "depth"))
    relative = values / np.where(scale.empty, np.nan, scale.size_factor / scale.to_reads)
    (name,) = taxon_labels(annotations_of(data, table, None).iloc[position], labels)
    return Abundance(name, describe_abundance("total"), relative, frame, {}, taxon)


def _as_tested(
    data: Any, taxon: str, metadata: Any, results: Results, subset: object, labels: Labels
) -> Abundance:
    """The taxon may be of any rank that was tested."""
    rank = next((rank for rank in results.ranks if taxon in results.taxonomy(rank).index), None)
    analysis = results.analysis(rank=rank, subset=subset)
    tested = results.abundances(data, [taxon], rank=rank).iloc[:, 0]
    name = taxon_labels(analysis.taxa.loc[[taxon]], labels)[0]
    if subset is not None and analysis.samples is not None:
        tested = tested.where(tested.index.isin(analysis.samples.index))
        name = Label(name.italic, f"{name.upright}, in {analysis.subset}")
    if isinstance(data, AnnData) and metadata is None:
        frame = with_text_restored(obs_of(data), data.uns)
    else:
        frame, _ = table_metadata(Table(data, results.layer), data, metadata, None)
    designs = [each.design for each in results.analyses]
    references = {
        column: design.reference for design in designs for column in design.columns if design.reference
    }
    unit = describe_abundance(analysis.design.normalization)
    tests = [
        Family(each, None, results.alpha)
        for each in results.analyses
        if each.rank == analysis.rank and not each.cohort
        if subset is None or each.subset == analysis.subset
    ]
    by = results.by if subset is None else ""
    return Abundance(name, unit, tested.to_numpy(), frame, references, taxon, tests, by)
