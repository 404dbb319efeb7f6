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

# scanpy's accessors read the results. Their fold changes are in base 2, and skda's effects in base e.
hits = sc.get.rank_genes_groups_df(adata, "treated", key="skda", pval_cutoff=0.05)
print(hits)

sc.pl.pca(adata, color=["group", hits["names"].iloc[0]], show=False)
sc.pl.rank_genes_groups(adata, key="skda", n_genes=10, show=False)
sc.pl.rank_genes_groups_dotplot(adata, key="skda", n_genes=5, show=False)
skda.pl.forest(adata, hits["names"])
plt.show()
