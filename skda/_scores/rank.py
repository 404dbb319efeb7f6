"""Does the taxon rank higher with the tested variable, zeros included?"""

import numpy as np

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._inference.null_model import Scores
from skda._kernels.logistic import PRECISE, ROUGH
from skda._kernels.ranks import rank_above_zeros
from skda._scores.presence import fit_share

RANK = "rank"


def rank_scores(basis: Floats, taxa: Taxa, rough: bool) -> Scores:
    """Wilcoxon's scores less their fit on the covariates.

    The fit has a logit link, on which the effects of two covariates on a rare taxon add up.
    """
    ranks = rank_above_zeros(taxa.abundance, np.argsort(taxa.abundance, axis=1))
    fit = fit_share(ranks, basis, taxa.own, ROUGH if rough else PRECISE)
    return Scores((RANK,), (ranks - fit.chance)[:, None], fit.weights)
