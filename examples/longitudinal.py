"""Repeated samples: a variable that differs between subjects, and one that changes within them."""

import matplotlib.pyplot as plt

import skda

study = skda.datasets.make_demo_study()

# Naming the subject is all it takes; skda works out whether the variable changes within subjects.
treatment = skda.MultiTaxonTester(variable="group", covariates=["age", "day"], subject="subject")
print(treatment.fit(study).summary(top=5), end="\n\n")

antibiotics = skda.MultiTaxonTester(
    variable="antibiotics", covariates="group + bs(day, df=3)", subject="subject"
)
print(antibiotics.fit(study).summary(top=5))

taxon = treatment.test()["effect_pvalue"].idxmin()
_, (left, right) = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
skda.pl.boxplot(study, taxon, by="group", ax=left)
skda.pl.trajectories(study, taxon, time="day", subject="subject", by="group", ax=right)
plt.show()
