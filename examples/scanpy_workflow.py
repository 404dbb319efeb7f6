"""Explore with scanpy, test the raw counts with skda, and plot the hits with both."""

import matplotlib.pyplot as plt
import scanpy as sc

import skda

adata = skda.datasets.make_case_control_study()
adata.layers["counts"] = adata.X.copy()
sc.pp.normalize_total(adata, target_sum=1e4)
sc.pp.log1p(adata)
sc.pp.pca(adata, n_comps=10)

# X is now logged, so the test is told where the counts are.
skda.tl.differential_abundance(adata, "group", covariates=["age"], layer="counts")
print(adata.uns["skda"]["summary"])

top = adata.varm["skda"].query("significant").nsmallest(8, "pvalue").index
sc.pl.pca(adata, color=["group", top[0]], show=False)
sc.pl.dotplot(adata, list(top), groupby="group", show=False)
skda.pl.forest(adata, top)
plt.show()
