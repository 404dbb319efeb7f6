"""ZINQ-L (Li et al. 2025, doi:10.3389/fgene.2024.1494401). See docs/methods/zinql.md.

The paper, in the code:

- Section 2.1, the logistic mixed model of presence: `kernels.mixed_logistic.fit_mixed_logistic`.
- Section 2.1, its likelihood-ratio test of γ = 0: `published.published_presence_test`.
- Section 2.1, Equation 1, quantile regression where present: `quantile.estimate_quantiles`, solved by
  `skda._kernels.quantile.fit_quantiles`.
- Section 2.2, Equation 3, the rank-score test of β(τ) = 0: `published.published_rank_test`.
- Section 2.3, the test of Equation 2: `combine.min_p` (Equations 4 and 5) and `combine.t_cauchy`.

`published` is the test as the paper has it. `calibrated` is the default, which gives the scores of the two
parts (`presence`, `quantile`) to a null model. `method` has what the two have in common.
`regression` has the whole model of one taxon, with the parameters and predictions that the estimator shows.
"""
