"""What the three papers' estimators share as regressions of one taxon: `params_`, `predict` and `score`.

`columns` codes samples and turns fitted parameters into coefficients of the columns as given. `depths` keeps
predictions in the units of the fitted y. `estimator` has the public methods. Each paper's own equations are
in the `regression` module of its folder. A table of taxa runs none of this.
"""
