"""A file per kind of tested variable."""
