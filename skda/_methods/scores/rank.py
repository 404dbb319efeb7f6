"""Does the taxon rank higher with the tested variable, zeros included?"""

from skda._arrays import Floats
from skda._design.taxa import Taxa
from skda._inference.null_model import Scores
from skda._kernels.ranks import rank_above_zeros, sorting_order
from skda._methods.scores.logit import fit_logit, tolerance

RANK = "rank"


def rank_scores(basis: Floats, taxa: Taxa, approximate: bool) -> Scores:
    """Wilcoxon's scores less their fit on the covariates.

    The fit has a logit link, on which the effects of two covariates on a rare taxon add up.
    """
    ranks = rank_above_zeros(taxa.abundance, sorting_order(taxa.abundance))
    fit = fit_logit(ranks, basis, taxa.taxon_covariates, tolerance(basis, approximate))
    return Scores((RANK,), (ranks - fit.probability)[:, None], fit.weights)
