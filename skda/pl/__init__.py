"""Plots of results, of single taxa and of fitted models. Each takes ``ax`` and returns it."""

from skda.pl._fits import tobit_fit, variance_function
from skda.pl._forest import cohort_forest, forest
from skda.pl._heatmap import heatmap
from skda.pl._ordination import ordination
from skda.pl._pvalues import qq, volcano
from skda.pl._survival import kaplan_meier
from skda.pl._taxon import boxplot, quantile_curves
from skda.pl._trajectories import trajectories

__all__ = [
    "boxplot",
    "cohort_forest",
    "forest",
    "heatmap",
    "kaplan_meier",
    "ordination",
    "qq",
    "quantile_curves",
    "tobit_fit",
    "trajectories",
    "variance_function",
    "volcano",
]
