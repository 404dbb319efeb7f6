"""Where the taxon is present, does its abundance vary more with the tested variable?"""

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.taxa import Taxa
from skda._kernels.residuals import residualise
from skda._scores.quantile import enough_present

SPREAD = "spread"


def spread_score(design: Design, taxa: Taxa) -> Floats:
    """The scale score of a Laplace law for log abundance."""
    seen = taxa.seen * enough_present(design.basis(), taxa)[:, None]
    distance = np.abs(residualise(taxa.present_logs, taxa.seen, design.basis(), taxa.own)) * seen
    return distance - seen * (distance.sum(axis=1) / taxa.n_seen)[:, None]
