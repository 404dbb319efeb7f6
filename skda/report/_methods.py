"""A methods paragraph for the analysis that was run, and its references."""

from statsmodels.stats.multitest import multitest_alias, multitest_methods_names

from skda import __version__
from skda._design.scale import NORMALIZATIONS
from skda._estimators.omnibus import OmnibusTester
from skda._estimators.quasi import FlexibleQuasiLikelihood
from skda._estimators.tobit import JointMixtureTobit
from skda._estimators.zinql import ZINQLTester
from skda._multi.tester import MultiTaxonTester, contrast_levels

_REFERENCES = {
    "Li et al. 2025": "Li et al. (2025). ZINQ-L: a zero-inflated quantile approach for differential "
    "abundance analysis of longitudinal microbiome data. Frontiers in Genetics. "
    "doi:10.3389/fgene.2024.1494401",
    "Shi et al. 2023": "Shi Y, Li H, Wang C, et al. (2023). A flexible quasi-likelihood model for microbiome "
    "abundance count data. Statistics in Medicine 42(25), 4632–4643. doi:10.1002/sim.9880",
    "Deng et al. 2026": "Deng J, Chen D, Shen S, et al. (2026). A joint mixture Tobit method with latent "
    "microbial abundance improves detection of microbiome–disease associations in zero-inflated data. "
    "PLoS Computational Biology 22(10), e1014844. doi:10.1371/journal.pcbi.1014844",
    "Liu and Xie 2020": "Liu Y, Xie J (2020). Cauchy combination test: a powerful test with analytic p-value "
    "calculation under arbitrary dependency structures. Journal of the American Statistical Association "
    "115, 393–402. doi:10.1080/01621459.2018.1554485",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a "
    "practical and powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, "
    "289–300. doi:10.1111/j.2517-6161.1995.tb02031.x",
}
_MODELS = {
    OmnibusTester: "an omnibus test of presence, location and spread, which joins scores from a "
    "zero-inflated quantile model (Li et al. 2025), a flexible quasi-likelihood model (Shi et al. 2023) and "
    "a mixture Tobit model (Deng et al. 2026) by a truncated Cauchy combination (after Liu and Xie 2020)",
    ZINQLTester: "ZINQ-L, which tests presence and several quantiles of abundance (Li et al. 2025)",
    FlexibleQuasiLikelihood: "a quasi-likelihood model of mean abundance, whose variance is a smooth "
    "function of the mean that is learnt from the data (Shi et al. 2023)",
    JointMixtureTobit: "a joint mixture Tobit model, which regresses the variable on latent log abundance "
    "and takes each zero as structural or as below a detection limit (Deng et al. 2026)",
}
_HYPOTHESES = {
    "abundance": "The slope on abundance was tested.",
    "presence": "The shift between presence and absence was tested.",
    "joint": "The slope on abundance and the shift between presence and absence were tested jointly.",
}
_CALIBRATED = (
    "P-values came from skda's calibrated inference, which departs from the published tests: scores from "
    "each model's fit without the variable were referred to their distribution over {randomisation}, by a "
    "saddlepoint approximation."
)


def describe_methods(tester: MultiTaxonTester) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    design, summary = tester.design_, tester.summary()
    estimator = OmnibusTester() if tester.estimator is None else tester.estimator
    covariates = ", ".join(name for name in design.coding if name != design.variable)
    subjects = f" from {design.n_subjects} subjects" if tester.subject is not None else ""
    sentences = [
        f"Association with {design.variable} was tested in {design.n_samples} samples{subjects} with skda "
        f"{__version__}, {f'adjusting for {covariates}' if covariates else 'without covariates'}.",
        f"The quantity tested was {NORMALIZATIONS[design.normalization]}.",
        f"Of {summary.n_taxa} taxa, {summary.n_tested} were found in at least "
        f"{100 * tester.min_prevalence:g}% of the samples and could be tested.",
        f"Each was analysed with {_MODELS.get(type(estimator), summary.method)}.",
        *([_HYPOTHESES[estimator.hypothesis]] if isinstance(estimator, JointMixtureTobit) else []),
        *([_inference(tester, estimator)] if type(estimator) in _MODELS else []),
        *([_levels(tester)] if contrast_levels(tester) else []),
        _correction(tester),
    ]
    text = " ".join(sentences)
    return text, [reference for cited, reference in _REFERENCES.items() if cited in text]


def _inference(tester: MultiTaxonTester, estimator: object) -> str:
    if getattr(estimator, "inference", "calibrated") == "published":
        return "P-values came from the test as published."
    if tester.design_.design.endswith("changes within subjects"):
        return _CALIBRATED.format(randomisation="sign flips of each subject's contribution")
    units = "samples" if tester.design_.n_subjects == tester.design_.n_samples else "whole subjects"
    return _CALIBRATED.format(randomisation=f"relabellings of {units}")


def _levels(tester: MultiTaxonTester) -> str:
    return (
        "The p-value for any difference is Simes' combination of the tests of each group against the rest; "
        f"each of the {len(tester.levels_)} contrasts was also tested, and corrected as its own family."
    )


def _correction(tester: MultiTaxonTester) -> str:
    if tester.correction is None:
        return f"P-values were not corrected for multiple testing, and were significant at {tester.alpha:g}."
    method = multitest_alias[tester.correction]
    name = (
        "false discovery rate control (Benjamini and Hochberg 1995)"
        if method == "fdr_bh"
        else f"the {multitest_methods_names[method]} procedure"
    )
    return f"P-values were corrected across the tested taxa by {name}, at a level of {tester.alpha:g}."
