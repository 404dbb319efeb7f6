"""A record of what was fitted and what was left out."""

from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from skda._design.model.effects import EffectScale, EffectUnit
from skda._design.model.facts import (
    BaselineVisits,
    DroppedSamples,
    DropReason,
    ExcludedTaxa,
    Layout,
    Procedure,
    Pseudocount,
    ReferenceTaxa,
)
from skda._inputs.table.scale import NORMALIZATIONS
from skda._messages import counted, counted_units, listed


@dataclass
class DesignSummary:
    """How a study was read. ``print`` it for the same in words.

    Attributes
    ----------
    variable : str
        The tested column or term.
    reference : str or None
        The level that the others are compared with.
    columns : tuple of str
        The metadata columns that it reads.
    comparisons : dict
        For each contrast, by the name that ``test`` takes, what it compares in words.
    subject, strata, time : str
        The columns that gave the unit of inference, the strata and the order in time, if any.
    kind : str
        What the variable is: ``"groups"``, ``"number"``, ``"interaction"`` or ``"survival"``.
    design : str
        Independent samples, or how the variable relates to subjects.
    n_samples, n_subjects : int
        The numbers analysed.
    per_level : dict
        For each level of the variable, its numbers of samples and subjects.
    coding : dict
        How each term was turned into numbers.
    abundance : str
        What the values were taken to be, such as ``"counts"`` or ``"proportions"``.
    normalization : str
        What they were divided by.
    unit : str
        What the effect measures.
    presence_unit : str
        What ``presence_effect`` measures.
    scale, presence_scale : str
        The kind of each: ``"fold change"``, ``"odds ratio"`` or ``"hazard ratio"``, all as natural logs,
        ``"difference"`` or ``"unknown"``.
    method, inference, depth : str
        Whole sentences on the test, on its null model, and on all that was done about depth.
    smallest_pvalue : float
        The smallest p-value that the number of possible permutations allows.
    cautions : list of str
        Where the design is too small to bear much weight.
    dropped : dict
        For each reason, the IDs of the samples dropped for it.
    missing : dict
        For each column with missing values, the number of samples lost in each group.
    aliased : list of str
        Covariate columns left out because others determine them.
    notes : list of str
        Anything else that bears on the reading of the results.
    subject_columns : dict
        The columns that `subject` named, the outermost first, each with its number of units. This and
        the facts below are empty in results that version 0.3 or an earlier one stored.
    strata_columns, covariates, taxon_covariates : tuple of str
        The columns of strata, the terms that were adjusted for, and the other tables that were.
    coordinates : tuple of str
        The columns that say where each sample was taken.
    cohort_column, depth_column : str
        As the metadata spell them, if any were named.
    reference_is_given : bool
        Whether the caller chose the reference.
    layout : str or None
        ``"independent"``, ``"between subjects"``, ``"within subjects"``,
        ``"within and between subjects"``, ``"one series"`` or ``"series per subject"``.
    n_strata : int
        The number of strata that were fitted.
    outer_unit, effect_differs_by_unit : bool
        Whether the unit of inference is an outer one because the units within it could not be taken as
        independent, and whether the taxa showed that.
    too_thin, too_small : bool
        Whether the units are too few for a p-value under 0.05, and whether the test of a table found
        nothing and hardly could have.
    small_groups : tuple of str
        The compared levels that have very few subjects.
    untested_variables, untested_cohorts : tuple of str
        The run's variables, and this variable's cohorts, that could not be tested.
    unadjusted_cohorts : dict
        For a covariate, the cohorts that have no value of it.
    baseline, excluded_taxa, reference_taxa : record or None
        The baseline visits, the taxa that were taken out, and how many taxa made the reference.
    pseudocount : record or None
        What was taken off the table, if it had a pseudocount.
    dropped_samples : tuple of records
        The reason and the number for each entry of `dropped`.
    procedure : record or None
        The method, its null models, the subsampling and the covariates' forms. None if nothing was tested.
    """

    variable: str
    reference: str | None = None
    design: str = ""
    n_samples: int = 0
    n_subjects: int = 0
    per_level: dict[str, tuple[int, int]] = field(default_factory=dict)
    coding: dict[str, str] = field(default_factory=dict)
    abundance: str = ""
    normalization: str = ""
    dropped: dict[str, list[str]] = field(default_factory=dict)
    missing: dict[str, dict[str, int]] = field(default_factory=dict)
    aliased: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unit: str = ""
    presence_unit: str = ""
    method: str = ""
    inference: str = ""
    depth: str = ""
    smallest_pvalue: float = 0.0
    cautions: list[str] = field(default_factory=list)
    columns: tuple[str, ...] = ()
    comparisons: dict[str, str] = field(default_factory=dict)
    subject: str = ""
    strata: str = ""
    time: str = ""
    kind: str = ""
    scale: EffectScale = EffectScale.UNKNOWN
    presence_scale: EffectScale = EffectScale.UNKNOWN

    # The facts from which `skda._results.sentences` writes the attributes of text.
    subject_columns: dict[str, int] = field(default_factory=dict)
    strata_columns: tuple[str, ...] = ()
    coordinates: tuple[str, ...] = ()
    cohort_column: str = ""
    reference_is_given: bool = False
    depth_column: str = ""
    covariates: tuple[str, ...] = ()
    taxon_covariates: tuple[str, ...] = ()
    baseline: BaselineVisits | None = None
    layout: Layout | None = None
    n_strata: int = 0
    outer_unit: bool = False
    effect_differs_by_unit: bool = False
    too_thin: bool = False
    too_small: bool = False
    small_groups: tuple[str, ...] = ()
    excluded_taxa: ExcludedTaxa | None = None
    pseudocount: Pseudocount | None = None
    reference_taxa: ReferenceTaxa | None = None
    untested_variables: tuple[str, ...] = ()
    untested_cohorts: tuple[str, ...] = ()
    unadjusted_cohorts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    dropped_samples: tuple[DroppedSamples, ...] = ()
    procedure: Procedure | None = None

    @property
    def levels(self) -> pd.DataFrame:
        """Samples and subjects per level."""
        return pd.DataFrame.from_dict(self.per_level, orient="index", columns=["samples", "subjects"])

    def describe_missing(self) -> str:
        """Count the samples with missing values by column and group."""
        return "; ".join(
            f"{name} ({', '.join(_in_group(count, group) for group, count in groups.items())})"
            for name, groups in self.missing.items()
        )

    def describe_dropped(self, reason: str) -> str:
        """Count the samples that were dropped for a reason, as in "1 empty sample"."""
        count = len(self.dropped[reason])
        for dropped in self.dropped_samples:
            one, many = dropped_nouns(dropped)
            if many == reason:
                return counted(count, one, many)
        return f"{reason} ({count:,})"

    def describe_size(self, n_samples: int, n_subjects: int) -> str:
        """Count samples and, in a study with repeated ones, their subjects."""
        samples = counted(n_samples, "sample")
        if self.n_subjects == self.n_samples:
            return samples
        return f"{samples} from {counted_units(n_subjects, self.subject)}"

    def facts(self) -> list[tuple[str, str]]:
        """Return everything as pairs of a heading and a sentence."""
        coding = self.coding.get(self.variable)  # results that were opened from a table know little
        tested = NORMALIZATIONS.get(self.normalization, "")
        facts: list[tuple[str, Any]] = [
            ("Variable", f"{self.variable} ({coding})" if coding else self.variable),
            ("Compared", "; ".join(self.comparisons.values()) if len(self.per_level) > 2 else ""),
            *(("Covariate", f"{name} ({how})") for name, how in self.coding.items() if name != self.variable),
            ("Design", self.design),
            ("Samples", self.n_samples and self.describe_size(self.n_samples, self.n_subjects)),
            *(("Group", f"{name}: {self.describe_size(*size)}") for name, size in self.per_level.items()),
            ("Values", self.abundance),
            ("Tested", "" if self.depth else tested),
            *(
                ("Dropped", f"{self.describe_dropped(why)}: {listed(ids)}")
                for why, ids in self.dropped.items()
            ),
            ("Missing", self.describe_missing()),
            ("Redundant", self.aliased and f"{listed(self.aliased)} left out, as others determine them"),
            ("Depth", self.depth),
            ("Test", self.method),
            ("Inference", self.inference),
            *(("Note", note) for note in self.notes),
            *(("Caution", caution) for caution in self.cautions),
            ("Effect", self.unit),
        ]
        return [(heading, text) for heading, text in facts if text]

    def __str__(self) -> str:
        return as_text(self.facts())


def with_units(summary: DesignSummary, effect: EffectUnit, presence: EffectUnit) -> DesignSummary:
    """A copy that says what the effects measure."""
    return replace(
        summary,
        unit=effect.words,
        scale=effect.scale,
        presence_unit=presence.words,
        presence_scale=presence.scale,
    )


def dropped_nouns(dropped: DroppedSamples) -> tuple[str, str]:
    """What one and several such samples are called."""
    if dropped.reason is DropReason.EMPTY:
        return "empty sample", "empty samples"
    if dropped.reason is DropReason.IDLE_STRATUM:
        return "sample in a stratum with nothing to compare", "samples in strata with nothing to compare"
    why = (
        "missing values"
        if dropped.reason is DropReason.INCOMPLETE
        else f"under {dropped.min_depth:,.0f} reads"
    )
    return f"sample with {why}", f"samples with {why}"


def _in_group(count: int, group: str) -> str:
    if group == "all":  # the variable has no groups
        return counted(count, "sample")
    return f"{count} in group {group}" if group.isdigit() else f"{count} in {group}"


def as_text(facts: list[tuple[str, str]]) -> str:
    width = max([12, *(len(heading) + 2 for heading, _ in facts)])
    return "\n".join(f"{heading + ':':{width}}{text}" for heading, text in facts)
