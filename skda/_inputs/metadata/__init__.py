"""The sample metadata: what each column's type is, and what its labels mean."""
