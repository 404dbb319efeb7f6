"""One comparison as arrays: the variable and covariates, clusters and strata, and all that concerns depth."""
