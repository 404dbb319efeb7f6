"""Plain words for the codes that tables and parameters hold."""

#: Why a taxon was not tested. A status that is not listed is plain already.
STATUSES = {
    "below min_prevalence": "found in too few samples",
    "absent": "absent from these samples",
    "constant": "the same in every sample",
    "spike-in": "used as a spike-in",
    "excluded": "taken out before the analysis",
    "no taxon covariate": "missing from the table that it is adjusted for",
    "too few positive samples": "found in too few samples for any part of the test",
    "too few subjects": "a group has too few subjects",
    "aliased with covariates": "the groups cannot be told apart from the covariates",
    "not converged": "the model could not be fitted",
    "failed": "the test failed",
}
#: The part of the omnibus test that weighed most.
DRIVERS = {
    "rank": "ranks of abundance",
    "presence": "presence or absence",
    "location": "log abundance, zeros included",
    "shift": "log and mean abundance, zeros included",
    "mean": "mean abundance",
    "spread": "spread",
    "quantile_0.1": "10th percentile where present",
    "quantile_0.25": "lower quartile where present",
    "quantile_0.5": "median where present",
    "quantile_0.75": "upper quartile where present",
    "quantile_0.9": "90th percentile where present",
    "pooled_log": "log abundance (test for small studies)",
    "pooled_level": "abundance where present (test for small studies)",
    "pooled_presence": "presence or absence (test for small studies)",
}
UNCORRECTED = "uncorrected for multiple testing"


def describe_status(status: str) -> str:
    return STATUSES.get(status, status)


def describe_level(correction: str | None, alpha: float) -> str:
    """As in "at a false discovery rate of 5%"."""
    if correction is None:
        return f"at p ≤ {alpha:g}, {UNCORRECTED}"
    if not correction:
        return f"at q ≤ {alpha:g}"
    rate = "false discovery rate" if correction.startswith("fdr") else "family-wise error rate"
    return f"at a {rate} of {100 * alpha:g}%"


def _procedure_name(correction: str) -> str:
    """The name by which statsmodels knows a correction that has several."""
    if correction in ("fdr_bh", "fdr_weighted"):  # the usual ones do not wait for the import
        return correction
    from statsmodels.stats.multitest import multitest_alias

    return multitest_alias[correction]


def is_benjamini_hochberg(correction: str) -> bool:
    return _procedure_name(correction) in ("fdr_bh", "fdr_weighted")


def describe_procedure(correction: str) -> str:
    """The name of one of statsmodels' corrections."""
    from statsmodels.stats.multitest import multitest_methods_names

    return f"the {multitest_methods_names[_procedure_name(correction)]} procedure"


def describe_community(pvalue: float, r2: float) -> str:
    return f"p = {pvalue:.2g}, explaining {r2:.1%} of its variation"


def describe_abundance(normalization: str) -> str:
    """The title of an axis of the tested values."""
    return {"total": "Relative abundance", "none": "Abundance"}.get(normalization, "Normalised abundance")
