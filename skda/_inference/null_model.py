"""What every null model shares.

A model of a taxon supplies per-sample scores from its fit without the tested variable. They are
held fixed, whatever their distribution, and a null model says how the variable is redrawn.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, ndtri

from skda._arrays import Floats, Ints
from skda._design.design import Design
from skda._design.taxa import Taxa, no_rows
from skda._inference.regressor import Regressor


@dataclass(frozen=True)
class Scores:
    """Named scores of one null fit: taxa × names × samples."""

    names: tuple[str, ...]
    values: Floats
    #: Minus each score's slope in the fit's linear predictor (taxa × samples), if it is not constant.
    weights: Floats | None = None
    #: Whether the weights mark where the taxon is present, whose own association with x is set aside.
    where_present: bool = False


@dataclass(frozen=True)
class Scored:
    """Signed normal deviates (taxa × scores), NaN where a score says nothing."""

    z: Floats
    #: The null covariance of each taxon's statistics, up to a factor, if it was asked for.
    covariance: Floats | None = None
    #: A few numbers per taxon, from which `NullModel.settle` makes deviates once the table is whole.
    pending: Floats | None = None


def log_arrangements(x: Floats, blocks: Ints | None) -> float:
    """The log of the number of distinct ways to shuffle `x` within blocks."""
    blocks = np.zeros(len(x), np.int64) if blocks is None else blocks
    cells = blocks * len(x) + np.unique(x.round(9), return_inverse=True)[1]
    sizes, ties = (np.unique(codes, return_counts=True)[1] for codes in (blocks, cells))
    return float(gammaln(sizes + 1).sum() - gammaln(ties + 1).sum())


class NullModel(ABC):
    """Prepared once for a design and the covariates in `basis`."""

    #: The log of the number of labellings that the design allows.
    log_labellings: float
    #: Whether x itself is redrawn among units that are alike, whatever their scores' pattern.
    redraws_alike = False

    def __init__(self, design: Design, basis: Floats) -> None:
        self.design, self.basis, self.units = design, basis, design.units
        self.regressor = Regressor(design, basis)

    @abstractmethod
    def describe(self) -> str:
        """How p-values were found, in a sentence."""

    @abstractmethod
    def refer(self, scores: Scores, own: Floats, covariance: bool) -> Scored:
        """Refer `scores` to their distribution given the covariates and each taxon's `own`."""

    def test(self, scores: Scores, taxa: Taxa, covariance: bool = False) -> Scored:
        scored = self.refer(scores, taxa.own, covariance)
        # No tail is smaller than the chance of one labelling.
        most = -ndtri(np.exp(-self.log_labellings))
        z = np.clip(scored.z, -most, most) * self._share_of_error(taxa)
        if scores.where_present:
            z[np.isnan(self.regressor.instrument(scores.weights, taxa.own).information)] = np.nan
        return Scored(z, scored.covariance, scored.pending)

    def settle(self, scored: Scored) -> Floats:
        """The deviates, given what `test` returned for every taxon of the table."""
        return scored.z

    def redraws(self, rng: np.random.Generator, count: int) -> Floats:
        """Multipliers of the samples' scores: first the one observed, then `count` from this null model.

        Each is free of the covariates and has length 1. For a score that is free of them too, the
        sums against the rows are exchangeable under the null hypothesis.
        """
        rows = self._draw_multipliers(rng, count)
        rows = rows - (rows @ self.basis.T / rows.shape[1]) @ self.basis
        length = np.linalg.norm(rows, axis=1, keepdims=True)
        return rows / np.where(length > 1e-7 * length[0], length, np.inf)

    def _draw_multipliers(self, rng: np.random.Generator, count: int) -> Floats:
        """Flip the sign of each unit's part of the multiplier. Units need only be independent."""
        observed = self.regressor.instrument(None, no_rows(self.design.x[None])).values
        signs = rng.choice([-1.0, 1.0], (count, self.units.count))
        return np.vstack([observed, observed * signs.repeat(self.units.visits, axis=1)])

    def _share_of_error(self, taxa: Taxa) -> Floats | float:
        """A taxon's own standard error over the one that counts an estimated divisor's too."""
        if not self.design.scale.divisor_error:
            return 1.0
        variance = (np.einsum("ti,ti->t", taxa.present_logs, taxa.present_logs) + 1) / taxa.n_seen
        precision = taxa.n_seen / len(self.design.x) / variance
        return (1 + self.design.scale.divisor_error * precision[:, None]) ** -0.5

    def _units_in_words(self) -> str:
        strata = " within strata" * (self.design.strata is not None)
        return f"{'whole subjects' if self.units.repeated else 'samples'}{strata}"


def by_saddlepoint(redrawing: str) -> str:
    return (
        f"Scores from the fit without the variable were held fixed and referred to their distribution over "
        f"{redrawing}, by a saddlepoint approximation."
    )
