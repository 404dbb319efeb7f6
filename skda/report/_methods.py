"""A methods paragraph for the analysis that was run, and its references."""

from collections.abc import Sequence

from skda import __version__
from skda._multi.correction import PLAIN, WEIGHTED
from skda._multi.tester import MultiTaxonTester
from skda.report._outcome import Part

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
_FDR = "false discovery rate control (Benjamini and Hochberg 1995)"
_CORRECTIONS = {PLAIN: _FDR, WEIGHTED: f"{_FDR} with weights learnt from the other taxa of like prevalence"}
_ANY_DIFFERENCE = (
    "The p-value for any difference is Simes' combination of the tests of each group against the rest."
)
_MOST_DESCRIBED = 6


def describe_methods(tester: MultiTaxonTester, parts: Sequence[Part]) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites. What did the work has described itself."""
    described = parts[:_MOST_DESCRIBED]
    sentences = [
        f"Differential abundance was tested with skda {__version__}.",
        *(_question(part) for part in described),
        *(
            [f"The other {len(parts) - len(described)} analyses are listed under Design."]
            * (len(parts) > len(described))
        ),
        *(_tested(tester, part) for part in described),
        *(
            part.summary.design.method or f"Each was analysed with {part.summary.method}."
            for part in described
        ),
        *(part.summary.design.depth for part in described),
        *(part.summary.design.inference for part in described),
        *(
            note
            for part in described
            for note in part.summary.design.notes
            if note not in part.summary.design.depth
        ),
        _ANY_DIFFERENCE if any(part.results.main.overall for part in parts) else "",
        _correction(tester, sum(len(part.results.families) for part in parts)),
    ]
    text = " ".join(dict.fromkeys(filter(None, sentences)))
    return text, [reference for cited, reference in _REFERENCES.items() if cited in text]


def _question(part: Part) -> str:
    design = part.summary.design
    covariates = ", ".join(name for name in design.coding if name != design.variable)
    subjects = f" from {design.n_subjects} subjects" if design.n_subjects < design.n_samples else ""
    adjusted = f"adjusting for {covariates}" if covariates else "without covariates"
    return (
        f"Association with {design.variable} was tested in {design.n_samples} samples{subjects}, {adjusted}."
    )


def _tested(tester: MultiTaxonTester, part: Part) -> str:
    rank = f" at the rank of {part.results.main.rank}" if part.results.main.rank else ""
    samples = "a cohort's samples" if tester.cohorts_ else "the samples"
    return (
        f"Of {part.summary.n_taxa} taxa{rank}, {part.summary.n_tested} were found in at least "
        f"{100 * tester.min_prevalence:g}% of {samples} and could be tested."
    )


def _correction(tester: MultiTaxonTester, n_families: int) -> str:
    if tester.correction_ is None:
        return f"P-values were not corrected for multiple testing, and were significant at {tester.alpha_:g}."
    apart = f", separately for each of the {n_families} tests" if n_families > 1 else ""
    name = _CORRECTIONS.get(tester.correction_) or _procedure(tester.correction_)
    return (
        f"P-values were corrected across the tested taxa by {name}, at a level of {tester.alpha_:g}{apart}."
    )


def _procedure(correction: str) -> str:
    from statsmodels.stats.multitest import multitest_alias, multitest_methods_names

    method = multitest_alias[correction]
    return _CORRECTIONS.get(method) or f"the {multitest_methods_names[method]} procedure"
