"""Flexible quasi-likelihood (Shi et al. 2023): regress a taxon's mean without choosing a distribution."""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import skda

# The paper's Example 1, with a steeper slope: negative binomial counts whose log mean is 1 + 3x.
X, y = skda.datasets.make_fql_simulation("negative_binomial", effect=3)
model = skda.FlexibleQuasiLikelihood("x").fit(X, y)
print(model.params_.round(2), end="\n\n")
print(f"Cross-validated R²: {cross_val_score(model, X, y, scoring='r2').mean():.2f}", end="\n\n")

# The fitted mean, and the variance function that was learnt. The true one is μ + μ²/2.
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
ordered = X.sort_values("x")
left.plot(X["x"], y, ".", color="grey")
left.plot(ordered["x"], model.predict(ordered), linewidth=2)
left.set(xlabel="x", ylabel="Count")
skda.pl.variance_function(model, X, y, ax=right)

# The paper's own test beside the calibrated one, on its four distributions at its slope of 0.2.
pvalues = {"published": {}, "calibrated": {}}
for distribution in ("negative_binomial", "poisson", "gamma", "pareto"):
    X, y = skda.datasets.make_fql_simulation(distribution, effect=0.2)
    for inference, found in pvalues.items():
        found[distribution] = clone(model).set_params(inference=inference).fit(X, y).test().pvalue
print(pd.DataFrame(pvalues).to_string(float_format="{:.2g}".format), end="\n\n")

# A whole table, with each sample's total as the offset.
table = skda.datasets.make_case_control_study()
tester = skda.MultiTaxonTester(skda.FlexibleQuasiLikelihood(), variable="group", covariates=["age", "sex"])
results = tester.fit(table).test()
print(pd.crosstab(table.var["altered"], results["significant"]))
plt.show()
