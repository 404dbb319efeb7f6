"""The mixture Tobit model's parameters, priors and fits, on standardised log abundances."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from skda._arrays import Floats, Ints
from skda._inference.design import Design
from skda._kernels import tobit_sample as part
from skda._kernels.tobit import fit_tobit
from skda._methods.columns import no_rows, smallest_positive

# Prior SDs of the standardised parameters. They stop separation; the published fit has only a trace of them.
_PRIOR_SD = {part.MEAN: 3.0, part.LOG_SD: 1.0, part.ABSENCE: 3.0, part.OUTCOME: 2.5}
_PRIOR_SD |= {part.SLOPE: 2.5, part.SHIFT: 2.5, part.LOG_NOISE: 2.5}
_TRACE_RIDGE = 1e-5


class LogAbundance:
    """Log abundances, or a zero's detection limit, centred and scaled by each taxon's positive samples."""

    def __init__(self, design: Design, values: Floats, limit: float | None = None) -> None:
        self.floor = floor = smallest_positive(values) if limit is None else limit
        seen = values >= floor
        logs = np.log(np.maximum(values, floor) / design.size)
        self.seen = seen.astype(float)
        self.count = self.seen.sum(axis=1)
        count = np.maximum(self.count, 1)
        self.centre = np.einsum("ti,ti->t", logs, self.seen) / count
        logs -= self.centre[:, None]
        self.scale = np.sqrt((np.einsum("ti,ti,ti->t", logs, logs, self.seen) + 0.1) / count)
        self.t = logs / self.scale[:, None]


@dataclass(frozen=True)
class TobitFit:
    theta: Floats
    parts: Ints
    rows: Floats
    own: Floats
    loglik: Floats
    #: Taxa × linear predictors × samples.
    scores: Floats
    #: Per sample, the chance that the taxon is there, and its expected t if so.
    present: Floats
    latent: Floats
    information: Floats
    steps: Floats

    def coefficient(self, which: int) -> Floats:
        return self.theta[:, list(self.parts).index(which)]

    def influence(self, which: int, starts: Ints) -> Floats:
        """Each subject's influence on a coefficient; their products sum to the sandwich covariance."""
        size, shared = len(self.parts), len(self.rows)
        # The small ridge is for a fit that failed to converge, which must not stop the others.
        matrix = np.nan_to_num(self.information) + 1e-9 * np.eye(size)
        row = np.linalg.solve(matrix, np.eye(size)[list(self.parts).index(which)])
        by_sample = np.einsum("tj,tji,ti->ti", row[:, shared:], self.own, self.scores[:, part.OUTCOME])
        for k in np.unique(self.parts):
            used = np.flatnonzero(self.parts[:shared] == k)
            by_sample += np.einsum("tj,ji->ti", row[:, used], self.rows[used]) * self.scores[:, k]
        return np.add.reduceat(by_sample, starts[:-1], axis=1)


class TobitModel:
    """Without a `zero` basis there are no structural zeros."""

    def __init__(self, abundance: Floats, zero: Floats | None, published: bool = False) -> None:
        self.blocks = {part.MEAN: abundance, part.LOG_SD: abundance[:1]}
        if zero is not None:
            self.blocks[part.ABSENCE] = zero
        self.published = published

    def fit_abundance(self, data: LogAbundance) -> TobitFit:
        """Fit abundance and absence alone, which is the null model."""
        start = np.zeros((len(data.t), sum(map(len, self.blocks.values()))))
        zeros = 1 - (data.count + 0.5) / (data.t.shape[1] + 1)
        mean_rows = len(self.blocks[part.MEAN])
        start[:, 0], start[:, mean_rows] = -0.5 * zeros, 0.3 * zeros
        if part.ABSENCE in self.blocks:
            start[:, mean_rows + 1] = logit(0.8 * zeros)
        return self._fit(data, self.blocks, None, part.NO_OUTCOME, no_rows(data.t), start, 0.02)

    def fit_joint(
        self, data: LogAbundance, null: TobitFit, outcome: Floats, kind: int, basis: Floats, own: Floats
    ) -> TobitFit:
        """Add the outcome's model on `basis` and each taxon's `own` rows."""
        blocks = self.blocks | {part.OUTCOME: basis, part.SLOPE: basis[:1]}
        if part.ABSENCE in blocks:
            blocks[part.SHIFT] = basis[:1]
        if kind == part.CONTINUOUS:
            blocks[part.LOG_NOISE] = basis[:1]
        start = np.zeros((len(data.t), sum(map(len, blocks.values())) + own.shape[1]))
        shared = len(null.parts)
        start[:, :shared] = null.theta
        if kind == part.BINARY:
            start[:, shared : shared + len(basis)] = 4 * basis @ (outcome - 0.5) / len(outcome)
        return self._fit(data, blocks, outcome, kind, own, start, 1e-9 if self.published else 1e-5)

    def _fit(
        self,
        data: LogAbundance,
        blocks: dict[int, Floats],
        outcome: Floats | None,
        kind: int,
        own: Floats,
        theta: Floats,
        tol: float,
    ) -> TobitFit:
        rows = np.concatenate(list(blocks.values()))
        parts = np.array([k for k, block in blocks.items() for _ in block] + [part.OUTCOME] * own.shape[1])
        ridge = np.array([_TRACE_RIDGE if self.published else _PRIOR_SD[k] ** -2 for k in parts])
        blur = data.count * (1e-8 if self.published else 1e-3)
        loglik, scores, latent, information, steps = fit_tobit(
            data.t, data.seen, outcome, kind, rows, own, parts, ridge, blur, tol, theta
        )
        present, t = np.ascontiguousarray(latent.swapaxes(0, 1))
        return TobitFit(theta, parts, rows, own, loglik, scores, present, t, information, steps)
