"""Compiled numerics on plain arrays. Rows are variables or taxa, and samples run along the last axis.

`covariates` is the part of a design matrix that all taxa have in common (terms × samples), and
`taxon_covariates` the part that is each taxon's own (taxa × terms × samples). A kernel that holds one
paper's model is in that method's `kernels` folder.
"""
