"""Which evidence made a taxon's p-value, and that evidence in words.

A p-value may join several components, so a taxon can be significant though its fold change is not. One rule
says what a reader is told first, for every method and kind of variable: the effect on presence or the main
effect, whichever has the smaller p-value. If neither is under 0.05 and another component is, that one leads.
"""

from dataclasses import dataclass

import numpy as np

from skda._arrays import Floats
from skda._design.model.contrasts import ContrastKind
from skda._design.model.effects import TYPICAL_FOLD_CHANGE, EffectScale, EffectUnit
from skda._results.effect_words import as_shown, effect_unit, format_effect, is_ratio
from skda._results.family import Family
from skda._results.words import DRIVERS
from skda._route.columns import level_column
from skda._route.findings import LOWER_BOUND, UPPER_BOUND

EFFECT, PRESENCE = "effect", "presence"
#: A 95% interval leaves out no effect exactly when its own p-value is under this.
_INTERVAL_LEVEL = 0.05
_ESTIMATES = ("effect", "ci_low", "ci_high")
_BOUNDS = {LOWER_BOUND: "at least", UPPER_BOUND: "at most"}


@dataclass(frozen=True)
class Evidence:
    """What to say first of a taxon, and what second. Either is empty if the results do not have it."""

    first: str
    second: str

    def __str__(self) -> str:
        return "; ".join(filter(None, [self.first, self.second]))


def leading_components(family: Family) -> np.ndarray:
    """For each taxon, `EFFECT`, `PRESENCE` or another key of `DRIVERS`."""
    others = [name for name in DRIVERS if name != PRESENCE]
    names = np.array([EFFECT, PRESENCE, *others], dtype=object)
    pvalues = np.nan_to_num([family.numbers(f"{name}_pvalue") for name in names], nan=np.inf)
    with_interval = pvalues[:2]
    is_unexplained = (with_interval.min(axis=0) >= _INTERVAL_LEVEL) & (pvalues.min(axis=0) < _INTERVAL_LEVEL)
    return names[np.where(is_unexplained, pvalues.argmin(axis=0), with_interval.argmin(axis=0))]


def strongest_contrast(family: Family, taxon: int) -> Family:
    """The family itself or, for the test of any difference, its contrast with the smallest p-value."""
    return min(family.by_contrast(), key=lambda each: np.nan_to_num(each.numbers("pvalue")[taxon], nan=2.0))


def describe_evidence(family: Family, taxon: int, *, intervals: bool = True) -> Evidence:
    """Of one contrast.

    Without `intervals`, an effect whose interval includes no effect is called uncertain. If it is that on
    presence, and does not lead, it is left out.
    """
    lead = leading_components(family)[taxon]
    effect = _of_effect(family, taxon, intervals)
    is_one_effect = effect_unit(family) == effect_unit(family, presence=True) and is_ratio(
        effect_unit(family)
    )
    presence = "" if is_one_effect else _of_presence(family, taxon, intervals)
    if lead == PRESENCE and presence:
        return Evidence(presence, effect)
    if effect and not intervals and family.numbers("presence_pvalue")[taxon] >= _INTERVAL_LEVEL:
        presence = ""
    if lead == EFFECT or (lead == PRESENCE and is_one_effect):
        return Evidence(effect, presence) if effect else Evidence(presence, "")
    pvalue = family.numbers(f"{lead}_pvalue")[taxon]
    return Evidence(f"evidence in {DRIVERS[lead]}, p = {pvalue:.2g}", effect or presence)


def describe_reading(family: Family) -> str:
    """What a list of one contrast's evidence compares, or what its effects are per."""
    if family.is_survival:
        return f"{family.title}, with hazard ratios per SD of log abundance"
    unit = effect_unit(family)
    if unit == TYPICAL_FOLD_CHANGE or not unit.words:
        return family.title
    words = unit.words.removeprefix("log ") if is_ratio(unit) else unit.words
    return f"{family.title} ({words})"


def explain_intervals(family: Family, is_corrected: bool = True) -> str:
    """Why the verdict on a taxon and its interval can disagree."""
    no_effect = 1 if is_ratio(effect_unit(family)) else 0
    also = " and for the number of taxa" if is_corrected else ""
    return (
        f"A taxon that is not significant can have an interval that excludes {no_effect}, because an "
        f"interval is for one effect taken alone, while significance allows for all parts of its test{also}."
    )


def _of_effect(family: Family, taxon: int, intervals: bool) -> str:
    unit = effect_unit(family)
    estimates = np.array([family.numbers(name)[taxon] for name in _ESTIMATES])
    if not np.isfinite(estimates[0]):
        return ""
    name = str(unit.scale) if is_ratio(unit) else "effect"
    if unit.scale is EffectScale.ODDS_RATIO:
        name += " of the outcome"
    if bound := _BOUNDS.get(family.text("effect_status")[taxon]):
        name += f" {bound}"
    return f"{name} {_figures(family, unit, estimates, intervals)}"


def _of_presence(family: Family, taxon: int, intervals: bool) -> str:
    unit = effect_unit(family, presence=True)
    estimates = np.array([family.numbers(f"presence_{name}")[taxon] for name in _ESTIMATES])
    if not np.isfinite(estimates[0]):
        return ""
    if unit.scale is EffectScale.HAZARD_RATIO:
        name = "hazard ratio of carriers"
    elif unit.scale is not EffectScale.ODDS_RATIO:
        name = "effect of presence"
    elif found := _prevalences(family, taxon, estimates[0]):
        name = f"{found}, odds ratio"
    else:
        name = "odds ratio of presence"
    return f"{name} {_figures(family, unit, estimates, intervals)}"


def _figures(family: Family, unit: EffectUnit, estimates: Floats, intervals: bool) -> str:
    """As in "0.2 (95% CI 0.1 to 0.4)", from an effect and the ends of its interval."""
    effect, low, high = (
        _ratio(value) if is_ratio(unit) else format_effect(value, 3)
        for value in as_shown(family, unit, estimates)
    )
    if not intervals:
        return f"{effect} (uncertain)" if estimates[1] <= 0 <= estimates[2] else effect
    return f"{effect} (95% CI {low} to {high})" if np.isfinite(estimates).all() else effect


def _ratio(ratio: float) -> str:
    """A ratio near 1 has as many digits as tell it from 1."""
    digits = next((digits for digits in range(2, 12) if format_effect(ratio, digits) != "1"), 2)
    return format_effect(ratio, digits)


def _prevalences(family: Family, taxon: int, log_odds_ratio: float) -> str:
    """As in "found in 32% against 96%".

    It is empty unless two groups were compared. It is also empty if these plain percentages point against
    the odds ratio, which allows for covariates, subjects and cohorts.
    """
    here, there = (prevalences[taxon] for prevalences in compared_prevalences(family))
    return f"found in {here:.0%} against {there:.0%}" if (here - there) * log_odds_ratio > 0 else ""


def compared_prevalences(family: Family) -> tuple[Floats, Floats]:
    """Each taxon's in the contrast's level and in its reference. NaN unless two groups were compared."""

    def prevalence(level: object) -> Floats:
        return family.numbers(level_column("prevalence", str(level)))

    contrast = family.contrast
    if contrast and contrast.kind == ContrastKind.INDICATOR:
        return prevalence(1), prevalence(0)
    if contrast and contrast.kind == ContrastKind.LEVELS:
        return prevalence(contrast.level), prevalence(contrast.reference)
    if contrast and contrast.kind == ContrastKind.AGAINST_REST:
        sizes = {level: size for level, (size, _) in family.analysis.design.per_level.items()}
        if rest := [level for level in sizes if level != contrast.level]:
            weights = [sizes[level] for level in rest]
            return prevalence(contrast.level), np.average(list(map(prevalence, rest)), 0, weights)
    unknown = np.full(len(family.taxa), np.nan)
    return unknown, unknown
