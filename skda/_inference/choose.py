"""Choose the null model that suits a design."""

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.series import series_weight
from skda._inference.independent import null_of_independent
from skda._inference.null_model import NullModel
from skda._inference.series import Series
from skda._inference.sign_flip import SignFlip
from skda._inference.spatial import Spatial


def choose_null(design: Design, basis: Floats) -> NullModel:
    """A time series, sign flips for a variable that changes within clusters, or else a permutation."""
    if weight := series_weight(design):
        return Series(design, basis, weight)
    null = SignFlip(design, basis) if design.within else null_of_independent(design, basis)
    return null if design.points is None else Spatial(null)
