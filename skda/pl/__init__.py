"""Plots of results, of single taxa and of fitted models. Each takes ``ax`` and returns it."""

from skda.pl._fits import tobit_fit, variance_function
from skda.pl._forest import forest
from skda.pl._pvalues import qq, volcano
from skda.pl._taxon import quantile_curves, trajectories

__all__ = ["forest", "qq", "quantile_curves", "tobit_fit", "trajectories", "variance_function", "volcano"]
