"""What an effect measures."""

from dataclasses import dataclass
from enum import StrEnum


class EffectScale(StrEnum):
    """The ratios are on the natural-log scale."""

    #: A ratio of the taxon's abundances.
    FOLD_CHANGE = "fold change"
    ODDS_RATIO = "odds ratio"
    HAZARD_RATIO = "hazard ratio"
    #: A difference in a continuous outcome, in its own units.
    DIFFERENCE = "difference"
    #: That of a third party's estimator.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class EffectUnit:
    scale: EffectScale
    words: str


TYPICAL_FOLD_CHANGE = EffectUnit(
    EffectScale.FOLD_CHANGE, "log fold change in typical abundance, zeros included"
)
ODDS_OF_PRESENCE = EffectUnit(EffectScale.ODDS_RATIO, "log odds ratio of presence")
HAZARD_PER_SD = EffectUnit(EffectScale.HAZARD_RATIO, "log hazard ratio per SD of log abundance")
HAZARD_OF_CARRIERS = EffectUnit(EffectScale.HAZARD_RATIO, "log hazard ratio of carriers against others")
