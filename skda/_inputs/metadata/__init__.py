"""The sheet of sample information: what each column's type is, and what its labels mean."""
