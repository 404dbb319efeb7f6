"""Which way a taxon moves."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from skda._arrays import Bools, Floats
from skda._inference.combine import two_sided
from skda._inference.intervals import CRITICAL

UP = "up"
DOWN = "down"
MIXED = "mixed"
_CLEAR = 2.5758293035489  # p = 0.01
_LEVEL = 0.05
_TIED = 1e-6
_PRIOR_DF = 4
#: The coefficient of variation of a centred rank's square.
_CV_OF_SQUARED_RANK = 0.8**0.5


def find_direction(overall: Floats, sign: Floats, parts: Sequence[Floats]) -> np.ndarray:
    """The `sign` of the effect, unless the z-scores of the `overall` shift or of its `parts` say otherwise.

    A taxon is mixed if the overall shift has the other sign, or if a part points the other way:
    clearly, or at p < 0.05 while the overall shift is not significant.
    """
    sign = np.where(np.where(np.isnan(sign), overall, sign) < 0, -1.0, 1.0)
    along = np.nan_to_num(np.column_stack([overall, *parts])) * sign[:, None]
    mixed = -along.min(axis=1) > np.where(along[:, 0] > CRITICAL, _CLEAR, CRITICAL)
    mixed |= along[:, 0] < -_TIED
    return np.where(mixed, MIXED, np.where(sign > 0, UP, DOWN)).astype(object)


def is_discovery(z: Floats) -> Bools:
    """Whether each z-score would be a discovery with no help from other scores. Taxa are on the last axis."""
    return false_discovery_control(two_sided(np.nan_to_num(z)), axis=-1) <= _LEVEL


def is_convincing(shift: Floats) -> Bools:
    """Whether each taxon's z-score is clear, and would be a discovery with no help from other scores."""
    return (np.abs(shift) > _CLEAR) & is_discovery(shift)


def is_convincing_alone(shift: Floats, n_taxa: int) -> Bools:
    """Whether each z-score is convincing among `n_taxa` whatever the others are, by Bonferroni's bound."""
    return (np.abs(shift) > _CLEAR) & (two_sided(shift) * n_taxa <= _LEVEL)


def rank_inflation(spread_z: Floats, x: Floats) -> Floats:
    """How much too wide each taxon's own difference in spread makes its rank z-score.

    `x` has a value per cluster. Only a skewed one, as of unequal groups, gives any.
    """
    x = x - x.mean()
    skewness = np.mean(x**3) / np.mean(x**2) ** 1.5
    correlation = np.nan_to_num(spread_z) / np.sqrt(len(x))
    return np.sqrt(np.fmax(1 + _CV_OF_SQUARED_RANK * skewness * correlation, 1))


def inflation_by_spread(scatter: Floats, x: Floats) -> float | None:
    """How much too wide unequal variances make a shift's z-score, or None if the table's are equal.

    `scatter` is that of `spread.scatter_by_cluster`, and `x` has a value per cluster.
    """
    squares, df = scatter.swapaxes(0, 1)
    taxon_squares, taxon_df = scatter.sum(axis=2).T
    varies = (taxon_df > 0.5) & (taxon_squares > 1e-12)
    if not varies.any() or len(x) < 3:
        return None
    typical = np.median(taxon_squares[varies] / taxon_df[varies])
    of_taxa = (taxon_squares + _PRIOR_DF * typical) / (taxon_df + _PRIOR_DF)
    of_units = ((squares / of_taxa[:, None]).sum(axis=0) + 1) / (df.sum(axis=0) + 1)
    correlation = abs(np.corrcoef(np.log(of_units), x)[0, 1])
    t = correlation * np.sqrt((len(x) - 2) / (1 - correlation**2))
    if not 2 * stdtr(len(x) - 2, -t) < _LEVEL:
        return None
    return float(np.sqrt(max(np.average(of_units, weights=(x - x.mean()) ** 2) / of_units.mean(), 1.0)))
