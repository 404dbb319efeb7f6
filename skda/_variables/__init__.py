"""A file per kind of tested variable, which supplies its null model, its effect and its description."""
