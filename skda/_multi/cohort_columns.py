"""Columns of the model that the cohorts did not record alike."""

import numpy as np
import pandas as pd

from skda._design.model.study import Study
from skda._messages import listed, warn


def check_cohort_columns(study: Study) -> None:
    """Record the covariates that a whole cohort lacks, and warn of them and of numbers in another unit."""
    samples = study.samples
    cohorts = {name: members for name, members in samples.cohorts.items() if members[study.rows].any()}
    unadjusted = {}
    for column, values in study.model.read(samples.frame, reader=samples.reader).items():
        known = ~pd.isna(values)
        if lacking := tuple(name for name, members in cohorts.items() if not known[members].any()):
            unadjusted[column] = lacking
            warn(
                f"Cohorts {listed(lacking, 20)} have no value of {column!r}, so they are not adjusted for "
                "it. If their metadata calls it something else, rename it."
            )
        if not isinstance(values, pd.Categorical):
            _warn_of_units(column, {name: values[members & known] for name, members in cohorts.items()})
    study.summary.unadjusted_cohorts = unadjusted


def _warn_of_units(column: str, values: dict[str, np.ndarray]) -> None:
    """Warn if two cohorts' middle 80% do not overlap, and one's median is over twice the other's.

    Pounds against kilograms, at 2.2, is the smallest usual factor. Zero is the same in any unit.
    """
    sizes = {name: np.abs(numbers[numbers != 0]) for name, numbers in values.items()}
    deciles = {name: np.quantile(size, [0.1, 0.5, 0.9]) for name, size in sizes.items() if len(size)}
    if len(deciles) < 2:
        return
    lowest, *_, highest = sorted(deciles, key=lambda name: deciles[name][1])
    _, low_median, low_top = deciles[lowest]
    high_bottom, high_median, _ = deciles[highest]
    if high_bottom > low_top and high_median > 2 * low_median:
        warn(
            f"{column!r} is about {low_median:.3g} in {lowest!r}, but {high_median:.3g} in {highest!r}. "
            "If they use different units, convert one: an effect per unit cannot be pooled across them."
        )
