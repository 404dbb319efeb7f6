"""Independent samples, from a table of counts and a metadata frame."""

import matplotlib.pyplot as plt

import skda

study = skda.datasets.make_case_control_study()
counts, metadata = study.to_df(), study.obs

tester = skda.MultiTaxonTester(variable="group", reference="control", covariates=["age", "sex"])
results = tester.fit(counts, metadata=metadata).test()
print(tester.summary(), end="\n\n")

hits = results.index[results["significant"]]
print(f"{study.var['altered'][hits].sum()} of the {len(hits)} hits are truly altered.", end="\n\n")

# One taxon in detail: which parts of its distribution differ?
taxon = results["pvalue"].idxmin()
model = skda.OmnibusTester(variable="group", covariates=["age", "sex"])
print(taxon, model.fit(metadata, counts[taxon], depth=counts.sum(axis=1)).summary(), sep="\n")

skda.pl.volcano(tester)
skda.pl.forest(tester)
skda.pl.qq(tester)
plt.show()
