"""The joint mixture Tobit (Deng et al. 2026, doi:10.1371/journal.pcbi.1014844).

The paper, in the code, with the symbols of docs/methods/tobit.md:

- Section 2.1, the detection limit: `model.LogAbundance`.
- Section 2.1, Equations 1 and 2, structural zeros and log abundance: `model.abundance_model`, whose
  likelihood is `kernels.likelihood.abundance_likelihood`.
- Section 2.2, Equation 3, the outcome: `model.joint_model`.
- Sections 2.2 and 2.3, Equations 4 and 5, the joint likelihood: `kernels.likelihood.joint_likelihood`.
- Section 2.4, initial values: as there, the abundance model is fitted first and starts `model.joint_model`.
- Section 2.5, maximum likelihood: `model.TobitModel.fit`, by `kernels.newton.fit_tobit`.
- Section 2.5, sandwich standard errors and the Wald test: `model.TobitFit.influence`, `published`.

`published` is the test as the paper has it. `calibrated` is the default, which gives the scores of the fit
without the outcome to a null model. `method` has what the two have in common. `regression` has the
whole model of one taxon, with the parameters and predictions that the estimator shows.
"""
