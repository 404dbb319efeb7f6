"""Each file fits one null model of a taxon without the tested variable, for its scores and its effect."""
