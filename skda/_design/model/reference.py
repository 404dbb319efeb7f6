"""The level of a tested factor that the others are compared with."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Ints
from skda._design.model.grouping import Membership
from skda._design.model.model import Model


def _first_testable(factor: pd.Categorical, subjects: Ints) -> str:
    """The first level with two subjects. In a single series, that is the first with two samples."""

    def support(code: int) -> tuple[bool, bool]:
        members = subjects[factor.codes == code]
        return len(np.unique(members)) > 1, len(members) > 1

    return factor.categories[max(np.unique(factor.codes), key=support)]


def choose_references(model: Model, data: Mapping[str, Any], clusters: Membership) -> dict[str, str]:
    """Those that were given, and one for each other factor of the tested term."""
    assert clusters.subjects is not None
    factors = [name for name in model.tested.columns if isinstance(data[name], pd.Categorical)]
    return {name: _first_testable(data[name], clusters.subjects) for name in factors} | model.references
