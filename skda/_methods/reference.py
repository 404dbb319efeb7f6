"""Finding taxa that hold still, against which change can be read in absolute terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skda._arrays import Floats
from skda._inference.calibration import Calibration
from skda._inference.design import Design
from skda._kernels.tobit_sample import MEAN
from skda._methods.columns import smallest_positive
from skda._methods.tobit_model import LogAbundance, TobitModel

FEWEST_CANDIDATES = 5
_ROUNDS = 3


def _log_ratios(designs: Sequence[Design], values: Floats, size: Floats) -> tuple[Floats, Floats]:
    """One-step Tobit estimates and standard errors: taxa × designs."""
    effects, errors = [], []
    for design in designs:
        c = Calibration(replace(design, size=size), design.basis(depth=True))
        data = LogAbundance(c.design, values)
        location = TobitModel(c.basis, c.basis[:1]).fit_abundance(data).scores[:, MEAN]
        scored = c.weigh(np.ones_like(values))(location[:, None].copy())
        se = scored.se[:, 0] * data.scale / location.var(axis=1)
        effects.append(scored.z[:, 0] * se)
        errors.append(se)
    return np.column_stack(effects), np.column_stack(errors)


def _mode(effects: Floats, errors: Floats) -> Floats:
    """Per column, the value that most taxa agree with, each within its own error."""
    width = np.sqrt(errors**2 + np.median(errors, axis=0) ** 2)
    kernel = np.exp(-0.5 * ((effects[:, None] - effects) / width) ** 2) / width
    mode = np.take_along_axis(effects, kernel.sum(axis=1).argmax(axis=0)[None], axis=0)[0]
    for _ in range(20):  # mean shift
        weight = np.exp(-0.5 * ((effects - mode) / width) ** 2) / width**3
        mode = (weight * effects).sum(axis=0) / weight.sum(axis=0)
    return mode


def reference_size(designs: Sequence[Design], values: Floats) -> tuple[np.ndarray, Floats]:
    """Choose the half of the taxa whose change is nearest the commonest one, and pool their abundance."""
    size = designs[0].size
    chosen = np.ones(len(values), dtype=bool)
    shares = (values / size).mean(axis=1)
    with np.errstate(all="ignore"):
        for _ in range(_ROUNDS):
            effects, errors = _log_ratios(designs, values, size)
            known = np.isfinite(effects + errors).all(axis=1)
            if known.sum() < FEWEST_CANDIDATES:
                raise ValueError(
                    f"normalization='reference' needs at least {FEWEST_CANDIDATES} testable taxa, "
                    f"most of them unchanged; there are {known.sum()}."
                )
            distance = np.abs((effects - _mode(effects[known], errors[known])) / errors).max(axis=1)
            chosen = distance <= np.median(distance[known])
            # Dominant taxa count for no more than a common one, lest one of them be the reference.
            weights = np.minimum(1, np.quantile(shares[chosen], 0.8) / shares[chosen])
            size = weights @ values[chosen]
            size = np.maximum(size, 0.5 * smallest_positive(size[None])[0])
    return chosen, size
