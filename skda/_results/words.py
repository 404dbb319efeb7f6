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
    "shift": "abundance where present",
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
_FDR = "false discovery rate control (Benjamini and Hochberg 1995)"
_PROCEDURES = {
    "fdr_bh": _FDR,
    "fdr_weighted": f"{_FDR} with weights learnt from the other taxa of like prevalence",
}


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


def describe_procedure(correction: str) -> str:
    if correction in _PROCEDURES:
        return _PROCEDURES[correction]
    from statsmodels.stats.multitest import multitest_alias, multitest_methods_names

    method = multitest_alias[correction]
    return _PROCEDURES.get(method) or f"the {multitest_methods_names[method]} procedure"


def describe_community(pvalue: float, r2: float) -> str:
    return f"p = {pvalue:.2g}, explaining {r2:.1%} of its variation"
