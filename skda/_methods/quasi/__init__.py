"""Flexible quasi-likelihood (Shi et al. 2023, doi:10.1002/sim.9880). See docs/methods/quasi.md.

Section 2 of the paper, in the code:

- Equations 1 and 2, the mean and its variance function: `model.QuasiFit`.
- Equation 4, the quasi-score equation, solved by Steps 1 to 3 and Equation 6: `kernels.scoring.fit_quasi`.
  The quasi-likelihood of Equation 3 itself is never evaluated.
- Equation 5, the P-spline for V(μ): `kernels.spline.update_spline`.
- Equation 7, the sandwich covariance: `model.QuasiFit.sandwich`.

In `method`, `PublishedQuasi` is the Wald test with that covariance. `CalibratedQuasi` is the default, which
gives the quasi-scores to a null model. `regression` has the coefficients that the estimator shows.
"""
