"""Effects, and intervals that agree with their test."""

from dataclasses import dataclass

import numpy as np

from skda._arrays import Floats
from skda._inference.combine import two_sided

CRITICAL = 1.959963984540054
INTERVAL_COLUMNS = ("effect", "se", "ci_low", "ci_high")


@dataclass(frozen=True)
class Estimate:
    """A component's signed normal deviate and, if it has one, its effect with a first standard error."""

    z: Floats
    effect: Floats | None = None
    se: Floats | None = None

    @property
    def pvalue(self) -> Floats:
        return two_sided(self.z)

    def interval(self) -> dict[str, Floats]:
        """The 95% interval, which leaves out 0 exactly when the p-value is under 0.05.

        The standard error is effect / z for a significant result. That ratio is unstable near
        0, so there it gives way smoothly to the first standard error.
        """
        if self.effect is None or self.se is None:
            return {}
        significant = np.abs(self.z) > CRITICAL
        # Ties can pin an estimate at 0 against its own score; the one-step estimate is then better.
        stuck = significant & (self.effect * np.sign(self.z) < 1e-3 * self.se)
        effect = np.where(stuck, self.z * self.se, self.effect + 0 * self.z)
        slack = np.where(significant, 0.0, CRITICAL**2 - self.z**2)
        se = np.sqrt((effect**2 + slack * self.se**2) / (self.z**2 + slack))
        return dict(
            zip(INTERVAL_COLUMNS, (effect, se, effect - CRITICAL * se, effect + CRITICAL * se), strict=True)
        )
