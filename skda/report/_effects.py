"""An effect in words: "5.5 times lower in CD than in nonIBD". `page/words.js` writes the numbers alike."""

import math
from typing import Any

import numpy as np

from skda._design.model.contrasts import ContrastKind
from skda._design.model.effects import EffectScale
from skda._results.effect_words import axis_title, effect_unit, is_ratio
from skda._results.family import Family
from skda._route.findings import LOWER_BOUND, SHRUNK, UPPER_BOUND

_BOUNDS = {LOWER_BOUND: ("at least ", "at most "), UPPER_BOUND: ("at most ", "at least ")}


def context(family: Family) -> str:
    """What follows an effect in a sentence, and names the reference."""
    design = family.analysis.design
    contrast = family.contrast
    if contrast is None:
        return ""
    if not family.is_ratio:
        return f"({design.unit})" if family.is_per_unit else f"({design.unit}; {contrast.words})"
    if family.is_per_unit:
        return f"{family.per_step} of {design.variable}"
    phrases = {
        ContrastKind.LEVELS: f"in {contrast.level} than in {contrast.reference}",
        ContrastKind.AGAINST_REST: f"in {contrast.level} than in all the others",
        ContrastKind.TREND: f"per step of the {contrast.words}",
        ContrastKind.INDICATOR: f"where {design.variable} is 1 than where it is 0",
        ContrastKind.INTERACTION: f"for the {contrast.words}",
        ContrastKind.SURVIVAL: "per standard deviation of log abundance",
    }
    return phrases.get(contrast.kind, contrast.words)


def presence_ratio(family: Family) -> dict[str, str] | None:
    """The words around the effect on presence, if that is a ratio."""
    design = family.analysis.design
    if design.presence_scale == EffectScale.HAZARD_RATIO:
        return {"before": "hazard ", "after": " in carriers"}
    if design.presence_scale != EffectScale.ODDS_RATIO:
        return None
    if design.scale == EffectScale.ODDS_RATIO:  # the Tobit models the outcome given the taxon
        return {"before": "odds of the outcome ", "after": " in carriers"}
    return {"before": "odds of finding it ", "after": ""}


def describe_axis(family: Family, presence: bool = False) -> dict[str, Any]:
    """How figures show an effect. `name` stands before one taxon's number."""
    unit = effect_unit(family, presence)
    title = axis_title(family, unit)
    name = "Fold change" if unit.scale == EffectScale.FOLD_CHANGE else title
    return {"title": title, "name": name, "is_ratio": is_ratio(unit)}


def compared_samples(family: Family) -> tuple[str, str] | None:
    """The level's samples and the reference's, if two groups were compared."""
    contrast = family.contrast
    if contrast is None:
        return None
    variable = family.analysis.variable
    return {
        ContrastKind.LEVELS: (f"the {contrast.level} samples", f"the {contrast.reference} samples"),
        ContrastKind.AGAINST_REST: (f"the {contrast.level} samples", "the other groups"),
        ContrastKind.INDICATOR: (f"the samples with {variable} = 1", f"the samples with {variable} = 0"),
    }.get(contrast.kind)


def rounded(value: float, digits: int = 2) -> str:
    if value != 0 and not 0.99e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("e-0", "e-").replace("e+0", "e+")
    return f"{float(f'{value:.{digits}g}'):,.15g}"


def _ratio_words(log_ratio: float) -> str:
    """A ratio near 1 has as many digits as tell it from 1."""
    with np.errstate(over="ignore"):
        ratio = float(np.exp(abs(log_ratio)))
    if ratio == 1:
        return "no change"
    digits = 2
    if ratio < 2:
        needed = 1 - math.floor(math.log10(ratio - 1))
        digits = min(12, max(3, needed))
    return f"{rounded(ratio, digits)} times {'lower' if log_ratio < 0 else 'higher'}"


def effect_words(family: Family, taxon: int) -> str:
    """An effect that is no log ratio stays a number. It is empty where there is none."""
    effect = family.numbers("effect")[taxon] * family.step
    if not np.isfinite(effect):
        return ""
    status = family.text("effect_status")[taxon]
    if_positive, if_negative = _BOUNDS.get(status, ("", ""))
    if not family.is_ratio:
        return if_positive + rounded(effect, 3)
    bound = if_negative if effect < 0 else if_positive
    shrunk = " (shrunk)" if status == SHRUNK else ""
    return f"{'hazard ' if family.is_survival else ''}{bound}{_ratio_words(effect)}{shrunk}"
