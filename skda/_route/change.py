"""The change from a taxon's baseline, or from another measurement of it; see docs/methods/baselines.md.

Adjusting for a noisy measurement leaves a part of any lasting difference in it. The change is misled by
regression to the mean instead. The two bracket the truth, so where the measurement differs a hit needs both.
"""

import numpy as np

from skda._arrays import Floats
from skda._design.taxa import as_taxon_covariates, no_taxon_covariates, smallest_positive
from skda._inference.null_model import NullModel
from skda._route.findings import SensitivityTest
from skda._route.sensitivity import linear_z, rank_z

#: A sample whose two values add up to this many limits of detection has half the weight.
_FAINT = 4.0


def change(abundance: Floats, measured: Floats) -> tuple[Floats, Floats]:
    """(y - m) / (y + m), which is unmoved by anything that multiplies both, and each sample's weight."""
    level = (np.sqrt(abundance).sum(axis=1) / np.sqrt(measured).sum(axis=1)) ** 2
    measured = np.nan_to_num(measured * level[:, None])
    total = abundance + measured
    limit = np.maximum(smallest_positive(abundance), smallest_positive(measured))
    ratio = np.nan_to_num((abundance - measured) / total)
    return ratio, total / (total + _FAINT * limit)


@np.errstate(all="ignore")
def change_tests(null: NullModel, abundance: Floats, measurements: Floats) -> dict[str, SensitivityTest]:
    """A sensitivity test for each of the `measurements` (taxa × kinds × samples)."""
    adjusted = rank_z(null, abundance, as_taxon_covariates(measurements))
    return {
        f"change {k}": SensitivityTest(
            linear_z(null, *change(abundance, measured), no_taxon_covariates(abundance)),
            adjusted,
            rank_z(null, measured)[:, None],
        )
        for k, measured in enumerate(map(np.ascontiguousarray, measurements.swapaxes(0, 1)))
    }
