"""Whether a study is too small for a discovery, given its correction; see docs/methods/dependence.md."""

from skda._design.model.description import DesignSummary
from skda._messages import warn
from skda._results.family import Family
from skda._results.results import Results
from skda._results.too_small import describe_too_small

#: A false discovery rate counts as out of reach if more of the taxa than this must be as extreme as can be.
_MOST_CHANGED = 0.25


def lowest_level(design: DesignSummary, n_taxa: int, correction: str | None) -> float:
    """The lowest significance level at which the design can be expected to give any discovery."""
    pooled = design.procedure.method.pooled if design.procedure else None
    weight = pooled.weight if pooled else 0.0
    is_fdr = correction is not None and correction.startswith("fdr")
    n_changed = max(_MOST_CHANGED * n_taxa, 1) if is_fdr else 1
    # Pooled tests have the permutations of all taxa, whose extremes the changed taxa share.
    pvalue = design.smallest_pvalue / (1 - weight + weight * n_taxa / n_changed)
    return pvalue if correction is None else pvalue * n_taxa / n_changed


def mark_too_small(results: Results) -> None:
    """Record it in each analysis that found nothing and hardly could have, and warn."""
    for analysis in results.analyses:
        whole = Family(analysis, None, results.alpha)
        design = analysis.design
        if not whole.n_tested or any(each.n_significant for each in (whole, *whole.by_contrast())):
            continue
        if lowest_level(design, whole.n_tested, results.correction) <= results.alpha:
            continue
        design.too_small = True
        caution = describe_too_small(design, whole.n_tested)
        design.cautions = [*design.cautions, caution]
        if not (analysis.cohort or design.too_thin):
            warn(caution)
