"""The compiled parts of this model. Like `skda._kernels`, they use only numba and numpy."""
