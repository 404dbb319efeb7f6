"""One comparison as arrays: the variable and covariates, units and strata, and all that concerns depth."""
