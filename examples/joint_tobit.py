"""Joint mixture Tobit (Deng et al. 2026): does a disease follow a taxon's abundance, seen or not?"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import skda

# The paper's Simulation 1: the taxon is absent from 20% of samples, and undetected in 20% of the others.
X, y = skda.datasets.make_tobit_simulation(200, absent=0.2, censored=0.2, effect=0.5)
model = skda.JointMixtureTobit(
    "outcome", outcome_covariates=["z"], abundance_covariates=["u"], zero_covariates=[]
).fit(X, y, depth="depth")
print(model.summary(), end="\n\n")
truth = [3.0, 0.5, 0.5, -3.0, -6.0, 0.5, 1.2, np.log(0.2 / 0.8)]
print(model.params_.assign(truth=truth).round(2), end="\n\n")

# The fitted abundances, and the probability of the outcome for new samples of average covariates.
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained", width_ratios=[3, 2])
skda.pl.tobit_fit(model, ax=left)
reads = np.geomspace(10, 1000)
new = pd.DataFrame({"z": 0.0, "u": 0.0, "depth": 10_000}, range(len(reads)))
right.semilogx(reads, model.predict_outcome(new, reads))
right.set(xlabel="Reads in 10,000", ylabel="Probability of the outcome", ylim=(0, 1))

# The paper's own test beside the calibrated one. Do held-out samples favour structural zeros?
published = clone(model).set_params(inference="published").fit(X, y, depth="depth")
print(f"p = {published.test().pvalue:.2g} as published, and {model.test().pvalue:.2g} calibrated")
search = GridSearchCV(model, {"mixture": [False, True]}).fit(X, y, depth="depth")
print("Best by cross-validated log-likelihood:", search.best_params_, end="\n\n")

# A whole table, for a change in abundance or in presence.
table = skda.datasets.make_case_control_study()
tester = skda.MultiTaxonTester(
    skda.JointMixtureTobit(hypothesis="joint"), variable="group", covariates=["age", "sex"]
)
results = tester.fit(table).test()
print(pd.crosstab(table.var["altered"], results["significant"]))
plt.show()
