"""Effects, and intervals that agree with their test."""

from dataclasses import dataclass, replace

import numpy as np

from skda._arrays import Floats
from skda._inference.combine import two_sided

CRITICAL = 1.959963984540054
INTERVAL_COLUMNS = ("effect", "se", "ci_low", "ci_high")


@dataclass(frozen=True)
class Estimate:
    """A test per taxon and, if it has one, its effect with a standard error and a 95% interval."""

    pvalue: Floats
    z: Floats | None = None
    effect: Floats | None = None
    se: Floats | None = None
    ci_low: Floats | None = None
    ci_high: Floats | None = None

    def interval(self) -> dict[str, Floats]:
        return {name: value for name in INTERVAL_COLUMNS if (value := getattr(self, name)) is not None}

    def with_pvalue(self, z: Floats) -> "Estimate":
        """The same effect and interval, reported with another test."""
        return replace(self, pvalue=two_sided(z), z=z)


def tested(z: Floats) -> Estimate:
    return Estimate(two_sided(z), z)


def estimated(z: Floats, effect: Floats, se: Floats) -> Estimate:
    """An effect whose interval leaves out 0 exactly when its test `z` rejects at 0.05.

    The end away from 0 is Wald's. The other is drawn out or in by as much as the test and the
    Wald statistic differ at 0, so that it is Wald's too where they agree.
    """
    significant = np.abs(z) > CRITICAL
    unknown = np.isnan(z) | np.isnan(effect) | np.isnan(se)
    # Ties can pin an estimate at 0 against its own score; the one-step estimate is then better.
    stuck = significant & (effect * np.sign(z) < 1e-3 * se)
    effect = np.where(stuck, z * se, effect)
    effect, se = np.where(unknown, np.nan, [effect, se])
    with np.errstate(all="ignore"):
        short_of_zero = 1 / (1 / np.abs(effect) + (1 / CRITICAL - 1 / np.abs(z)) / se)
        past_zero = np.sqrt(effect**2 + (CRITICAL**2 - z**2) * se**2)
    near = np.where(significant, short_of_zero, past_zero)
    far = CRITICAL * se
    down, up = np.where(effect > 0, [near, far], [far, near])
    return Estimate(two_sided(z), z, effect, se, effect - down, effect + up)
