"""Kaplan–Meier curves of samples that are grouped by one taxon's abundance."""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import CensoredData, ecdf

from skda._arrays import Bools, Floats, Ints


def abundance_groups(values: Floats) -> pd.Categorical:
    """Absent, or low or high among the carriers. Carriers that the median does not split are "present"."""
    carriers = values[values > 0]
    median = np.median(carriers) if len(carriers) else 0.0
    names = ["absent", "low", "high"] if (carriers > median).any() else ["absent", "present"]
    codes = (values > 0).astype(int) + (values > median)
    return pd.Categorical.from_codes(codes, names).remove_unused_categories()


def survival_curves(times: Floats, events: Bools, groups: pd.Categorical) -> dict[str, pd.DataFrame]:
    """For each group, a row for the start and for each time of an event or a censoring."""
    return {name: _curve(times[groups == name], events[groups == name]) for name in groups.categories}


def numbers_at_risk(curve: pd.DataFrame, times: Floats) -> Ints:
    """How many of a curve's samples were still followed, without the event, just before each time."""
    return np.append(curve["at_risk"], 0)[np.searchsorted(curve["time"], times)]


def _curve(times: Floats, events: Bools) -> pd.DataFrame:
    """The interval is Greenwood's, on the scale of log(−log survival), which keeps it between 0 and 1."""
    steps = pd.DataFrame({"events": events, "censored": ~events}).groupby(times).sum()
    steps["at_risk"] = steps.sum(axis=1)[::-1].cumsum()
    survival = ecdf(CensoredData.right_censored(times, ~events)).sf
    # The interval is undefined where the curve is at 1 or 0, and is drawn there with no width.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        interval = survival.confidence_interval(method="log-log")
    steps["survival"] = survival.probabilities
    steps["low"] = np.fmin(interval.low.probabilities, survival.probabilities)
    steps["high"] = np.fmax(interval.high.probabilities, survival.probabilities)
    start = {
        "time": 0.0,
        "events": 0,
        "censored": 0,
        "at_risk": len(times),
        "survival": 1,
        "low": 1,
        "high": 1,
    }
    return pd.concat([pd.DataFrame([start]), steps.reset_index(names="time")], ignore_index=True)
