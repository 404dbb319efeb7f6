"""The test for a time series: one site, or a few subjects, sampled many times.

The variable is permuted among each subject's samples as if they were independent, and the z-score is then
deflated for autocorrelation; see `drift`. As subjects grow many, sign flips of whole subjects take over.
See docs/methods/dependence.md.
"""

from dataclasses import replace

import numpy as np

from skda._arrays import Floats
from skda._design.basis import cells_of, extend_basis, indicators, sum_of_squares
from skda._design.correlation import Observations, Pairs, totals
from skda._design.dependence import ScoreTests, common_ranks
from skda._design.design import Design
from skda._design.model.facts import NullFacts, NullKind
from skda._design.series import is_series, series_codes
from skda._inference.drift import Cosines, Drift, strongest_cycle
from skda._inference.independent import null_of_independent
from skda._inference.null_model import NullModel, Scores, ZScores
from skda._inference.regressor import Regressor
from skda._inference.sign_flip import SignFlip

_FEWEST_PERIODS = 8
_SIGNIFICANCE_LEVEL = 0.01
_SUBJECTS = "(subjects)"


def _by_sample(design: Design) -> Design:
    """With samples as the clusters, and each series as a stratum."""
    series = series_codes(design)
    rows = indicators([series])[1:]
    return replace(
        design,
        subjects=np.arange(len(series)),
        strata=series if design.strata is None else cells_of([series, design.strata]),
        terms={**design.terms, _SUBJECTS: rows},
        labels={**design.labels, _SUBJECTS: [_SUBJECTS] * len(rows)},
        forced_terms=(_SUBJECTS, *design.forced_terms),
    )


def shared_drift(design: Design) -> float:
    """The variance inflation where the series drift together, as tanks do in the same weather.

    It is the largest that is significant, over ever longer periods. The series are the design's strata.
    """
    assert design.time is not None
    tests = ScoreTests(design, [design.x[None]])
    series = cells_of(design.terms[_SUBJECTS])
    time_points = np.unique(design.time, return_inverse=True)[1]
    rows = (tests.taxa(0), np.vstack([tests.basis, tests.h]), tests.h)
    inflation = 1.0
    count = time_points.max() + 1
    while count >= _FEWEST_PERIODS:
        periods = time_points * count // (time_points.max() + 1)
        _, first, cells = np.unique(periods * len(series) + series, return_index=True, return_inverse=True)
        taxa, fitted, h = (totals(each, cells) for each in rows)
        pairs = Pairs(periods[first])
        clustering = pairs.products(h)[0] / (sum_of_squares(h)[0] + 1e-9)
        icc = Observations(taxa, fitted).icc(pairs)
        if icc.pvalue < _SIGNIFICANCE_LEVEL:
            inflation = max(inflation, 1 + clustering * icc.correlation)
        count //= 2
    return inflation


class DriftingRegressor(Regressor):
    """A regressor whose standard errors allow for autocorrelation."""

    def __init__(self, design: Design, basis: Floats, cosines: Cosines) -> None:
        super().__init__(design, basis)
        assert design.time is not None
        # Groups that recur are the season itself, or courses of a treatment whose effect lags behind them.
        cycle = None if design.variable.binary else strongest_cycle(self.x, design.time)
        self.drift = Drift(cosines, basis, self.x, common_ranks(design), cycle)
        if len(cosines.runs) > 1:
            self.drift.inflations *= shared_drift(design)

    def autocorrelation_factor(self, scores: Floats) -> Floats:
        return np.sqrt(self.drift.inflation(scores))


class Series(NullModel):
    """`weight` is its share of each z-score. Sign flips of whole subjects have the rest."""

    kind = NullKind.SERIES

    def __init__(self, design: Design, basis: Floats, weight: float) -> None:
        super().__init__(design, basis)
        assert design.time is not None
        self.weight = weight
        samples = _by_sample(design)
        within = extend_basis(basis, samples.terms[_SUBJECTS])
        self.independent = null_of_independent(samples, within)
        self.log_permutations = self.independent.log_permutations
        self.is_permutation = weight == 1 and self.independent.is_permutation
        self.cosines = Cosines(series_codes(design), design.time, design.noise)
        regressor = DriftingRegressor(samples, within, self.cosines)
        self.drift = regressor.drift
        self._is_series = is_series(design)
        if self._is_series:
            self.basis = within
            self.regressor = regressor
        self.signs = SignFlip(design, self.basis)

    def facts(self) -> NullFacts:
        return replace(super().facts(), series_weight=float(self.weight))

    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> ZScores:
        result = self.independent.calibrate(scores, taxon_covariates, covariance)
        rows = scores.values.reshape(-1, len(self.design.x))
        z = self.drift.deflate(result.z.ravel(), rows).reshape(result.z.shape)
        if self.weight < 1:
            by_subject = self.signs.calibrate(scores, taxon_covariates, False).z
            z = self.weight * np.where(np.isnan(z), by_subject, z) + (1 - self.weight) * by_subject
        return replace(result, z=z)

    def _draw_multipliers(self, rng: np.random.Generator, count: int) -> Floats:
        """Flip the sign of each cosine in the variable, which keeps its autocorrelation."""
        if not self._is_series:
            return super()._draw_multipliers(rng, count)
        cosines = self.cosines
        observed = cosines.of(self.regressor.x[None])
        return cosines.sum(np.vstack([observed, observed * rng.choice([-1.0, 1.0], (count, observed.size))]))
