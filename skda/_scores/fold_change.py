"""One log fold change in which zeros count: Gehan's estimator, adjusted as the tests are."""

import numpy as np

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._inference.intervals import CRITICAL, Estimate, estimated
from skda._inference.regressor import Regressor
from skda._kernels.gehan import invert_gehan
from skda._kernels.residuals import residualise

UNIT = "log fold change in abundance, zeros included"
#: Profilers of shotgun reads report hardly any share under this, however deep the sample.
_SMALLEST_SHARE = 1e-6


def censored_logs(taxa: Taxa, total: Floats) -> Floats:
    """Log abundance, with each zero at half a read of its own sample.

    A read is the step between a taxon's values. If they show none, it is the smallest of them.
    """
    unsure = np.flatnonzero((taxa.least[:, 0] != 1) & (taxa.n_seen < len(total)))
    values, least = np.sort(taxa.reads[unsure], axis=1), taxa.least[unsure]
    gaps = np.diff(values, axis=1)
    step = np.where(gaps > 1e-7 * values[:, 1:], gaps, np.inf).min(axis=1, keepdims=True)
    on_grid = (np.abs(values / step - np.rint(values / step)) < 1e-3).all(axis=1, keepdims=True)
    limit = np.minimum(least, np.maximum(np.where(on_grid, step, least), _SMALLEST_SHARE * total))
    logs = taxa.logs.copy()
    logs[unsure] += np.log(limit / least) * (1 - taxa.seen[unsure])
    return logs


def estimate_fold_change(regressor: Regressor, taxa: Taxa, z: Floats) -> Estimate:
    """The shift of log abundance per unit of x that leaves no association in ranks, with its test `z`."""
    design, instrument = regressor.design, regressor.instrument(None, taxa.own)
    x = design.centred
    shifts, scores = invert_gehan(
        censored_logs(taxa, design.scale.total), taxa.seen, x / x.std(), instrument.values, CRITICAL
    )
    effect, low, high = shifts.T / x.std()
    # The kernel's bounds take samples as independent and covariates as explaining nothing.
    residuals = residualise(scores, instrument.weights, regressor.basis, taxa.own)
    design_effect = regressor.score_sd(instrument, residuals) / np.linalg.norm(instrument.values, axis=1)
    # With few detections in a group the test never rejects on one side, but the estimate stays in range.
    near, far = np.sort(np.abs([effect - low, high - effect]), axis=0)
    se = (near + np.minimum(far, 2 * near)) / (2 * CRITICAL) * design_effect
    # A shift that puts a taxon's few detections under every limit leaves no scores to show its error.
    return estimated(z, effect, np.where(np.abs(z) < CRITICAL, np.fmax(se, np.abs(effect) / CRITICAL), se))


def bound_side(regressor: Regressor, taxa: Taxa) -> Floats:
    """1 where a group without the taxon makes its fold change a lower bound, -1 for an upper one, or 0."""
    if (members := regressor.design.variable.cells(regressor.design)) is None:
        return np.zeros(len(taxa))
    pull = members @ regressor.x
    pull = np.where(np.abs(pull) > 0.25 * np.abs(pull).max(), np.sign(pull), 0.0)
    return np.sign((np.einsum("ti,ci->tc", taxa.seen, members) == 0) @ -pull)
