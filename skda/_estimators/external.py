"""Any estimator with `fit(X, y)` and `test()`, as a method for chunks of taxa."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from skda._arrays import Floats
from skda._inference.design import Design
from skda._inference.intervals import INTERVAL_COLUMNS
from skda._methods.columns import FAILED, OK, Columns, gather


class External:
    """Each taxon gets a clone, and as `X` the coded variable followed by the coded covariates.

    An estimator whose `fit` takes `depth` gets the values as they are; any other gets them normalised.
    """

    def __init__(self, estimator: Any, design: Design) -> None:
        self.estimator = clone(estimator, safe=False)
        if hasattr(estimator, "get_params") and "variable" in estimator.get_params():
            self.estimator.set_params(variable=design.name)
        columns = {design.name: design.x}
        for term in design.adjusted_for():
            columns.update(zip(design.labels[term], design.terms[term], strict=True))
        self.X = pd.DataFrame(columns, index=design.ids)
        self.extra: dict[str, np.ndarray] = {}
        self.divisor = design.size
        if has_fit_parameter(estimator, "depth"):
            self.extra["depth"], self.divisor = design.size, np.ones(len(design.x))
        if design.repeated:
            if not has_fit_parameter(estimator, "subject"):
                raise ValueError(
                    f"{type(estimator).__name__}.fit takes no `subject`, so it would treat repeated "
                    "samples as independent. Add that argument, or leave `subject` out."
                )
            self.extra["subject"] = design.subjects

    def __call__(self, values: Floats) -> Columns:
        return gather([(np.array([k]), self._test(y)) for k, y in enumerate(values)], len(values))

    def _test(self, y: Floats) -> Columns:
        model = clone(self.estimator, safe=False)
        extra = {name: pd.Series(values, self.X.index, copy=True) for name, values in self.extra.items()}
        model.fit(self.X.copy(), pd.Series(y / self.divisor, self.X.index), **extra)
        result = model.test()
        if isinstance(result, Real):
            result = {"pvalue": result}
        get = (
            result.get
            if isinstance(result, Mapping | pd.Series)
            else lambda name, default: getattr(result, name, default)
        )
        if get("pvalue", None) is None:
            raise TypeError(
                f"test() must return a p-value or an object with `pvalue`, not {type(result).__name__}"
            )
        row = {name: get(name, np.nan) for name in ("pvalue", *INTERVAL_COLUMNS)}
        row |= {f"{name}_pvalue": p for name, p in get("components", {}).items()}
        status = get("status", OK)
        if status != OK or not 0 <= row["pvalue"] <= 1:
            row["pvalue"], status = np.nan, FAILED if status == OK else status
        return {name: np.array([value], float) for name, value in row.items()} | {
            "status": np.array([status], object)
        }
