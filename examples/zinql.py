"""ZINQ-L (Li et al. 2025): do antibiotics change a taxon's presence, or any quantile of its abundance?"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone

import skda

# The paper's Simulation 1. In this taxon the groups have one median, and their quantiles cross.
study = skda.datasets.make_zinql_simulation1(n_subjects=500, n_visits=3)
X, y = study.obs[["antibiotics", "subject"]], study.to_df()["patchy_crossing"]
model = skda.ZINQLTester("antibiotics").fit(X, y, subject="subject")
print(model.summary(), end="\n\n")
print(model.params_.loc[["presence", "quantile_0.1", "quantile_0.9"]].round(2), end="\n\n")

# The fitted two-part quantile function of each group, over the observed quantiles.
levels = np.linspace(0.02, 0.98, 49)
figure, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
for group, samples in X.groupby("antibiotics", observed=True):
    (line,) = ax.plot(
        levels, [model.predict(samples[:1], quantile=level)[0] for level in levels], label=group
    )
    ax.plot(levels, y[samples.index].quantile(levels), ".", color=line.get_color())
ax.set(xlabel="Quantile level", ylabel="Count", yscale="symlog", ylim=(-0.2, None))
ax.legend(title="Antibiotics")

# The paper's own tests beside the calibrated ones.
published = clone(model).set_params(inference="published").fit(X, y, subject="subject")
pvalues = {"published": published.summary()["pvalue"], "calibrated": model.summary()["pvalue"]}
print(pd.DataFrame(pvalues).to_string(float_format="{:.2g}".format), end="\n\n")

# The paper's Simulation 2: a whole table, in which half of the taxa are altered.
table = skda.datasets.make_zinql_simulation2()
tester = skda.MultiTaxonTester(
    skda.ZINQLTester(), variable="antibiotics", covariates=["age"], subject="subject", depth="depth"
)
results = tester.fit(table).test()
print(pd.crosstab(table.var["altered"], results["significant"]))
plt.show()
