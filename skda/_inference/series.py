"""The null model of one site or a few subjects that were sampled many times.

The variable is redrawn among each subject's samples as if they were independent, and the result is
deflated for drift. As subjects grow many, sign flips of whole subjects take over.
"""

from dataclasses import replace

import numpy as np

from skda._arrays import Floats, Ints
from skda._design.basis import cells_of, extend_basis, indicators, spans
from skda._design.design import Design
from skda._inference.dependence import Tests, common_ranks
from skda._inference.drift import Cosines, Drift
from skda._inference.likeness import Observations, Pairs, squares, totals
from skda._inference.null_model import NullModel, Scored, Scores
from skda._inference.regressor import Multiplier, Regressor
from skda._inference.signs import Signs

# The series has all of the weight up to the first number of subjects, and none from the second.
_FEW_SUBJECTS = 10
_MANY_SUBJECTS = 20
# It has none up to the first number of visits each for every subject that there is, and all from the second.
_SHORT = 0.5
_LONG = 1.0
# The same for the share of the variable's changes that lie between visits.
_PARTLY_IN_TIME = 0.7
_IN_TIME = 0.9
_FEWEST_PERIODS = 8
_EVIDENT = 0.01
_SUBJECTS = "(subjects)"


def series_codes(design: Design) -> Ints:
    """A series is a subject's samples or, where none is sampled twice, all of them."""
    return design.subjects if design.units.repeated else np.zeros(len(design.x), np.int64)


def series_weight(design: Design) -> float:
    """The share of the evidence that comes from samples in time, and not from whole units."""
    units = design.units
    if design.time is None or not np.ptp(design.time):
        return 0.0
    if not units.repeated:
        return 1.0
    # In group × time, the groups are made of whole subjects.
    tested = [design.terms[name] for name in design.variable.factors] or [design.x[None]]
    if not all(any(map(units.changes, rows)) for rows in tested):
        return 0.0
    visits = cells_of([design.subjects, design.time])
    # Samples that differ in the variable at one visit are of different sites or animals, and no series.
    of_visits = (totals(design.x[None], visits)[0] / np.bincount(visits))[visits]
    changes = units.centred(np.array([of_visits, design.x]))
    in_time = squares(changes)[0] / (squares(changes)[1] + 1e-300)
    few = np.interp(units.count, [_FEW_SUBJECTS, _MANY_SUBJECTS], [1, 0])
    long = np.interp((visits.max() + 1) / units.count**2, [_SHORT, _LONG], [0, 1])
    weight = float(few * long * np.interp(in_time, [_PARTLY_IN_TIME, _IN_TIME], [0, 1]))
    if weight:
        within = extend_basis(design.basis(), indicators([design.subjects]))
        if spans(within, design.x) or len(within) + 1 >= len(design.x):
            return 0.0
    return weight


def is_series(design: Design) -> bool:
    """Whether most of the evidence comes from samples in time."""
    return series_weight(design) >= 0.5


def _by_sample(design: Design) -> Design:
    """With samples as the units, and each series as a stratum."""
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
    """The inflation where the series drift together, as tanks do in the same weather. They are its strata."""
    assert design.time is not None
    tests = Tests(design, [design.x[None]])
    series = cells_of(design.terms[_SUBJECTS])
    moments = np.unique(design.time, return_inverse=True)[1]
    rows = (tests.taxa(0), np.vstack([tests.basis, tests.h]), tests.h)
    inflation = 1.0
    count = moments.max() + 1
    while count >= _FEWEST_PERIODS:
        periods = moments * count // (moments.max() + 1)
        _, first, cells = np.unique(periods * len(series) + series, return_index=True, return_inverse=True)
        taxa, fitted, h = (totals(each, cells) for each in rows)
        pairs = Pairs(periods[first])
        exposure = pairs.products(h)[0] / (squares(h)[0] + 1e-9)
        likeness = Observations(taxa, fitted).likeness(pairs)
        if likeness.pvalue < _EVIDENT:
            inflation = max(inflation, 1 + exposure * likeness.correlation)
        count //= 2
    return inflation


class DriftingRegressor(Regressor):
    """One whose standard errors allow for drift."""

    def __init__(self, design: Design, basis: Floats, cosines: Cosines) -> None:
        super().__init__(design, basis)
        # Groups that recur are the season itself, or courses of a treatment whose effect lags behind them.
        self.drift = Drift(cosines, basis, self.x, common_ranks(design), not design.variable.binary)
        if len(cosines.runs) > 1:
            self.drift.inflations *= shared_drift(design)

    def score_sd(self, multiplier: Multiplier, scores: Floats) -> Floats:
        return super().score_sd(multiplier, scores) * self.widening(scores)

    def widening(self, scores: Floats) -> Floats:
        return np.sqrt(self.drift.inflation(scores))


class Series(NullModel):
    """`weight` is its share of each deviate. Sign flips of whole subjects have the rest."""

    def __init__(self, design: Design, basis: Floats, weight: float) -> None:
        super().__init__(design, basis)
        assert design.time is not None
        self.weight = weight
        samples = _by_sample(design)
        within = extend_basis(basis, samples.terms[_SUBJECTS])
        self.independent = design.variable.null_model(samples, within)
        self.log_labellings = self.independent.log_labellings
        self.redraws_alike = weight == 1 and self.independent.redraws_alike
        regressor = DriftingRegressor(
            samples, within, Cosines(series_codes(design), design.time, design.noise)
        )
        self.drift = regressor.drift
        self._leads = is_series(design)
        if self._leads:
            self.basis = within
            self.regressor = regressor
        self.signs = Signs(design, self.basis)

    def describe(self) -> str:
        series = "Each subject's samples were" if self.units.repeated else "The samples were"
        text = (
            f"{series} taken as a time series. Scores from the fit without the variable were referred to "
            "their distribution over redrawings of the variable, by a saddlepoint approximation, with the "
            "variance inflated for the autocorrelation of each score and of the variable."
        )
        if self.weight == 1:
            return text
        return (
            f"{text} That test had {self.weight:.0%} of the weight, and sign flips of each subject's "
            "contribution had the rest."
        )

    def refer(self, scores: Scores, taxon_rows: Floats, covariance: bool) -> Scored:
        scored = self.independent.refer(scores, taxon_rows, covariance)
        rows = scores.values.reshape(-1, len(self.design.x))
        z = self.drift.deflate(scored.z.ravel(), rows).reshape(scored.z.shape)
        if self.weight < 1:
            by_subject = self.signs.refer(scores, taxon_rows, False).z
            z = self.weight * np.where(np.isnan(z), by_subject, z) + (1 - self.weight) * by_subject
        return replace(scored, z=z)

    def _draw_multipliers(self, rng: np.random.Generator, count: int) -> Floats:
        """Flip the sign of each cosine in the variable, which keeps its autocorrelation."""
        if not self._leads:
            return super()._draw_multipliers(rng, count)
        cosines = self.drift.cosines
        observed = cosines.of(self.regressor.x[None])
        return cosines.sum(np.vstack([observed, observed * rng.choice([-1.0, 1.0], (count, observed.size))]))
