"""Where each sample was taken, as points between which distance is Euclidean."""

import re
from typing import Any

import numpy as np
import pandas as pd

from skda._arrays import Floats
from skda._inputs.metadata.columns import read_column
from skda._messages import listed
from skda._spelling import option

_EARTH_RADIUS_IN_METRES = 6_371_000
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


def numbers_of(column: pd.Series) -> Floats:
    values = read_column(column)
    if isinstance(values, pd.Categorical):
        raise ValueError(
            f"{option('coordinates')} must name columns of numbers, but {column.name!r} holds "
            f"{listed(values.categories, 3)}. Give each coordinate a column, and write angles as decimal "
            "degrees that are negative to the south and west."
        )
    return values


def as_points(coordinates: pd.DataFrame) -> Floats:
    """Axes × samples. Latitude and longitude, known by their names, become metres in three dimensions.

    Beside them, a third column is a height or a depth in metres.
    """
    longitude = _named(coordinates, "lon", "long", "lng", "longitude")
    if longitude is None:
        return coordinates.to_numpy(float).T
    latitude = _named(coordinates.drop(columns=longitude), "lat", "latitude")
    east = _radians(coordinates[longitude], 360)
    north = np.zeros(len(east)) if latitude is None else _radians(coordinates[latitude], 90)
    on_sphere = np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    others = coordinates.drop(columns=[longitude, latitude], errors="ignore")
    return np.vstack([_EARTH_RADIUS_IN_METRES * on_sphere, others.to_numpy(float).T])


def _named(coordinates: pd.DataFrame, *words: str) -> Any:
    """The first column with one of these words in its name, as in `decimalLatitude` or `lat_deg`."""
    return next((name for name in coordinates if {*map(str.lower, _WORD.findall(name))} & {*words}), None)


def _radians(degrees: pd.Series, most: float) -> Floats:
    if (beyond := degrees.abs() > most).any():
        raise ValueError(
            f"{degrees.name!r} is read as degrees, from -{most} to {most}, but holds "
            f"{degrees[beyond].iloc[0]:g}. Check that latitude and longitude were not swapped. If they are "
            "distances on a map, name the columns 'east' and 'north'."
        )
    return np.radians(degrees.to_numpy(float))
