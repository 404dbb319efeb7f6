"""Where the taxon is present, do quantiles of its abundance move with the tested variable?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from skda._arrays import Floats
from skda._inference.calibration import Calibration, ScoreTest
from skda._inference.intervals import Estimate
from skda._kernels.quantile import fit_quantiles
from skda._methods.columns import no_rows

_SPARE_SAMPLES = 3


def component_name(level: float) -> str:
    return f"quantile_{level:g}"


@dataclass(frozen=True)
class QuantileFit:
    """Null rank scores (taxa × levels × samples), and log ratios at the levels that were wanted."""

    levels: Floats
    wanted: Floats
    scores: Floats
    effects: Floats
    #: Log abundances less their mean, and 0 where absent.
    logs: Floats
    #: The reciprocal density at each quantile, were the log abundance normal.
    sparsity: Floats
    #: Whether there are enough positive samples to say anything, whatever their x.
    enough: np.ndarray
    test: ScoreTest

    def estimates(self, z: Floats, se: Floats) -> dict[str, Estimate]:
        z, se = np.where(self.enough[:, None], z, np.nan), se * self.sparsity
        return {
            component_name(level): Estimate(
                z[:, k], *((self.effects[:, k], se[:, k]) if self.wanted[k] else ())
            )
            for k, level in enumerate(self.levels)
        }


def fit_log_quantiles(
    calibration: Calibration, values: Floats, levels: Sequence[float], wanted: Sequence[float]
) -> QuantileFit:
    design, grid = calibration.design, np.unique([*levels, *wanted])
    seen = (values > 0).astype(float)
    count = seen.sum(axis=1, keepdims=True)
    logs = np.log(values / design.size + (1 - seen))
    logs = (logs - logs.sum(axis=1, keepdims=True) / count) * seen
    spread = np.sqrt(np.einsum("ti,ti->t", logs, logs)[:, None] / count)
    test = calibration.weigh(seen)
    flags = np.isin(grid, wanted).astype(float)
    positive = (logs + 1 - logs.min(axis=1, keepdims=True)) * seen  # the kernel skips zeros
    scores, effects = fit_quantiles(
        positive, calibration.basis, test.tested_rows(), grid, flags, design.noise, True
    )
    sparsity = spread * np.sqrt(2 * np.pi) * np.exp(ndtri(grid) ** 2 / 2)
    enough = count[:, 0] >= len(calibration.basis) + _SPARE_SAMPLES
    return QuantileFit(grid, flags, scores, effects / calibration.scale, logs, sparsity, enough, test)


def published_rank_test(
    calibration: Calibration, values: Floats, levels: Floats, jitter: Floats
) -> tuple[Floats, Floats, Floats]:
    """Section 2.2 of the ZINQ-L paper: the statistics S / √Q, their standard errors, and V.

    Quantiles are those of the abundance itself, and integer counts are jittered.
    """
    design, seen = calibration.design, (values > 0).astype(float)
    counts = (values == np.round(values)).all(axis=1, keepdims=True)
    abundance = (values + counts * jitter) / design.size * seen
    psi, _ = fit_quantiles(
        abundance, calibration.basis, no_rows(values), levels, np.zeros(len(levels)), design.noise, False
    )
    x_star, information = calibration.residualise(calibration.x[None], seen)
    terms = psi * x_star[:, None]
    totals = np.add.reduceat(terms, calibration.starts[:-1], axis=2)
    covariance = (np.minimum.outer(levels, levels) - np.outer(levels, levels)) * information[:, None, None]
    covariance += np.einsum("tag,tbg->tab", totals, totals) - np.einsum("tai,tbi->tab", terms, terms)
    variance = np.einsum("tkk->tk", covariance)
    sd = np.sqrt(np.where(variance > 0, variance, np.nan))
    return totals.sum(axis=2) / sd, sd / (information[:, None] * calibration.scale), covariance
