"""The coordinates of a spatial survey, and the studies that cannot have any."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.model.terms import require_column
from skda._design.series import series_weight
from skda._inputs.metadata.coordinates import numbers_of
from skda._inputs.metadata.reader import ColumnReader
from skda._spelling import option

#: The eigenvectors take time in proportion to its cube, and memory to its square.
MOST_SAMPLES = 3000
_MOST_AXES = 3


def read_coordinates(value: Any, reader: ColumnReader, cohorts: Mapping[str, Bools]) -> dict[str, Floats]:
    """The named columns as numbers, with NaN where one is missing."""
    if value is None:
        return {}
    names = [value] if isinstance(value, str) else value
    is_list = isinstance(names, list | tuple | pd.Index) and 1 <= len(names) <= _MOST_AXES
    if not is_list or not all(isinstance(name, str) for name in names):
        raise ValueError(
            f"{option('coordinates')} must name one to three columns of the metadata, such as latitude and "
            "longitude."
        )
    columns = [require_column(name, reader.whole.columns, "coordinates") for name in names]
    coordinates = {name: reader.read(name, numbers_of) for name in columns}
    size = max((int(members.sum()) for members in cohorts.values()), default=len(coordinates[columns[0]]))
    if size > MOST_SAMPLES:
        raise ValueError(
            f"{option('coordinates')} takes at most {MOST_SAMPLES:,} samples, and there are {size:,}. Divide "
            f"the survey into regions, and name those with {option('cohort')}, or with {option('subject')} "
            "in place of the coordinates."
        )
    return coordinates


def check_survey(design: Design) -> None:
    if design.points is None:
        return
    if not np.ptp(design.clusters.means(design.points), axis=1).round(9).any():
        raise ValueError(f"All samples or subjects have the same {option('coordinates')}. Leave them out.")
    if series_weight(design):
        raise ValueError(
            f"{option('time')} makes these samples a time series, which cannot also have "
            f"{option('coordinates')}. For a survey that took several days, name the date with "
            f"{option('covariates')} instead. For a few sites that were each followed in time, leave out "
            f"{option('coordinates')}."
        )
