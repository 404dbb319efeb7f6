"""Effects as figures show them: a ratio as the ratio itself, and not as its log."""

import numpy as np

from skda._arrays import Floats
from skda._design.model.effects import EffectScale, EffectUnit
from skda._results.family import Family
from skda._route.findings import LOWER_BOUND, UPPER_BOUND

BOUND_SIGNS = {LOWER_BOUND: "≥", UPPER_BOUND: "≤"}
_RATIOS = (EffectScale.FOLD_CHANGE, EffectScale.ODDS_RATIO, EffectScale.HAZARD_RATIO)
#: Finite log ratios are kept within this, so that an axis can hold their ratios.
_LARGEST_LOG = 100


def effect_unit(family: Family, presence: bool = False) -> EffectUnit:
    design = family.analysis.design
    if presence:
        return EffectUnit(design.presence_scale, design.presence_unit)
    return EffectUnit(design.scale, design.unit)


def is_ratio(unit: EffectUnit) -> bool:
    return unit.scale in _RATIOS


def as_shown(family: Family, unit: EffectUnit, effects: Floats) -> Floats:
    """Ratios, per the family's step, from their logs. Other effects are shown as they are."""
    if not is_ratio(unit):
        return effects
    logs = family.step * effects
    return np.exp(np.where(np.isfinite(logs), np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG), logs))


def axis_title(family: Family, unit: EffectUnit) -> str:
    """As in "Odds ratio of presence". A bare table may not state its unit."""
    if not is_ratio(unit):
        return f"Effect: {unit.words}" if unit.words else "Effect"
    words = _ratio_words(unit)
    title = words[0].upper() + words[1:]
    return f"{title}, {family.per_step} of {family.analysis.variable}" if family.is_per_unit else title


def _ratio_words(unit: EffectUnit) -> str:
    """The Tobit's unit is a difference in "log odds", whose ratio is that of the odds."""
    words = unit.words.removeprefix("log ") or unit.scale
    return words if "ratio" in words or unit.scale in words else f"ratio of {words}"


def format_effect(value: float, digits: int = 2) -> str:
    """Without an exponent where that is short."""
    text = f"{float(f'{value:.{digits}g}'):,.15g}" if 1e-4 <= abs(value) < 1e6 else f"{value:.2g}"
    return text.replace("-", "−")


def describe_qvalue(qvalue: float) -> str:
    return "not tested" if np.isnan(qvalue) else f"q = {qvalue:.2g}"


def describe_result(family: Family, position: int, separator: str = " ") -> str:
    """One taxon's, as in "fold change 2.1 (95% CI 1.5 to 3), q = 0.004".

    `separator` precedes the interval. That of a bound is open on the side where the truth lies.
    """
    verdict = describe_qvalue(family.numbers("qvalue")[position])
    unit = effect_unit(family)
    logs = np.array([family.numbers(name)[position] for name in ("effect", "ci_low", "ci_high")])
    if np.isnan(logs[0]):
        return verdict
    shown = as_shown(family, unit, logs)
    # A ratio near 1 needs more digits to show how far from 1 it is.
    digits = 2 + int(
        np.clip(-np.log10(np.abs(shown[np.isfinite(logs)] - 1).max(initial=0) + 1e-9) + 0.5, 0, 4)
    )
    effect, low, high = (f"{value:.{digits - 1}f}" if digits > 2 else format_effect(value) for value in shown)
    # Any other effect is per some change in the taxon, which has to be said.
    name = f"{_ratio_words(unit) if is_ratio(unit) else unit.words or 'effect'}:"
    if unit.scale == EffectScale.FOLD_CHANGE:
        name = unit.scale
    status = family.text("effect_status")[position]
    if status in BOUND_SIGNS:
        effect = f"{BOUND_SIGNS[status]} {effect}"
    if family.is_per_unit and is_ratio(unit):
        effect += f" {family.per_step} of {family.analysis.variable}"
    ends = {LOWER_BOUND: f"from {low}", UPPER_BOUND: f"up to {high}"}.get(status, f"{low} to {high}")
    interval = f"{separator}(95% CI {ends})" if np.isfinite(logs[1:]).any() else ""
    return f"{name} {effect}{interval}, {verdict}"
