"""Is there any difference in the table as a whole? See docs/methods/community.md."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skda._arrays import Floats
from skda._design.basis import extend_basis
from skda._design.taxa import Taxa, as_taxon_covariates, no_taxon_covariates
from skda._inference.choose import choose_null
from skda._inference.combine import simes
from skda._inference.community import community_pvalue
from skda._kernels.ranks import rank_above_zeros, sorting_order
from skda._kernels.residuals import residualize
from skda._methods.scores.rank import rank_scores
from skda._route.change import change
from skda._route.comparison import Comparison
from skda._route.main_effects import subsample_main_effects

#: Resamples of the variable. A large study has fewer, which keeps the test a small part of its run.
_DRAWS = 999
_DRAWS_IF_LARGE = 199
_LARGE = 2500
_CELLS_AT_ONCE = 2_000_000
#: A detection threshold without subsampling leaves all taxa a small bias of one sign, which a sum would show.
_THRESHOLD_FACTOR = 3


class CommunityTest:
    """One comparison's. The arguments are as for `test_chunk`, with the commonest taxa first."""

    def __init__(self, comparison: Comparison, values: Floats, measurements: Floats | None) -> None:
        plan = comparison.calibrated_plan
        if not plan.design.scale.depth_is_known:
            plan = replace(plan, threshold=_THRESHOLD_FACTOR * plan.threshold)
        self.design = design = plan.design
        self.null = choose_null(design, design.basis())
        reads = plan.apply(values.take(design.rows, axis=1) * comparison.design.scale.to_reads)
        found = reads.any(axis=1)
        self.measured = None if measurements is None else measurements[found].take(design.rows, axis=2)
        rows = (
            no_taxon_covariates(reads[found]) if self.measured is None else as_taxon_covariates(self.measured)
        )
        self.taxa = Taxa(reads[found], design.scale.size_factor, rows)

    def pvalue(self) -> float:
        """Where a taxon's hit needs a sensitivity test, this does too, and the larger p-value stands."""
        basis = self.null.basis
        taxa = self.taxa
        scores = [rank_scores(basis, taxa, approximate=False).values[:, 0]]
        for measured in () if self.measured is None else self.measured.swapaxes(0, 1):
            ratios, weights = change(taxa.abundance, np.ascontiguousarray(measured))
            scores.append(weights * residualize(ratios, weights, basis, no_taxon_covariates(ratios)))
        if len(self.design.variable.factors) > 1:
            subsampled = Taxa(
                subsample_main_effects(self.design, taxa)[0], taxa.size_factor, taxa.taxon_covariates
            )
            scores.append(rank_scores(basis, subsampled, approximate=False).values[:, 0])
        sums = self._sums(np.concatenate(scores))
        return float(np.max([community_pvalue(part) for part in np.split(sums, len(scores), axis=1)]))

    def _sums(self, scores: Floats) -> Floats:
        """Each score against the variable, and then against each resample of it."""
        n = scores.shape[1]
        draws = _DRAWS if n <= _LARGE else _DRAWS_IF_LARGE
        rng = np.random.default_rng(0)
        step = max(_CELLS_AT_ONCE // n, 1)
        counts = np.diff([*range(0, draws, step), draws])
        sums = [self.null.resamples(rng, count) @ scores.T for count in counts]
        return np.vstack([sums[0][:1], *(part[1:] for part in sums)])

    def r2(self, variables: Sequence[Floats]) -> float:
        """The proportion of variance in the taxa's ranks that `variables` explain beyond the covariates."""
        ranks = rank_above_zeros(self.taxa.abundance, sorting_order(self.taxa.abundance))
        basis = self.design.basis()
        added = extend_basis(basis, variables)[len(basis) :]
        left = residualize(ranks, np.ones((1, basis.shape[1])), basis, self.taxa.taxon_covariates)
        explained = ((left @ added.T) ** 2).sum() / basis.shape[1] ** 2
        return float(explained / ranks.var(axis=1).sum())


def compare_communities(
    comparisons: Sequence[Comparison], values: Floats, measurements: Floats | None
) -> dict[str | None, tuple[float, float]]:
    """The p-value and R² of each contrast and, under None, of the whole variable."""
    found: dict[str | None, tuple[float, float]] = {}
    directions = []
    pvalues = []
    widest = None
    for comparison in comparisons:
        is_testable = comparison.design.skip_reason is None and len(values) > 0
        test = CommunityTest(comparison, values, measurements) if is_testable else None
        if test is None or not len(test.taxa):
            found[comparison.key] = (np.nan, np.nan)
        elif comparison.key is None:
            # Within subjects, each level leaves out those in which it never changes. Their residual is 0.
            direction = np.zeros(values.shape[1])
            direction[test.design.rows] = test.null.regressor.x
            directions.append(direction)
            pvalues.append(test.pvalue())
            if widest is None or len(test.design.rows) >= len(widest.design.rows):
                widest = test
        else:
            found[comparison.key] = (test.pvalue(), test.r2([test.design.x]))
    if widest is not None:
        r2 = widest.r2([direction[widest.design.rows] for direction in directions])
        found[None] = (float(simes(np.array([pvalues]))[0]), r2)
    else:
        found[None] = found[comparisons[0].key]
    return found
