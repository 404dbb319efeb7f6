"""Any estimator with `fit(X, y)` and `test()`, as a method for chunks of taxa."""

from collections.abc import Mapping
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.model.facts import MethodFacts, MethodKind
from skda._design.taxa import Taxa
from skda._design.variables.survival import Survival
from skda._inference.intervals import INTERVAL_COLUMNS, Estimate
from skda._methods.estimator import TaxonEstimator, no_survival
from skda._route.direction import DOWN, UP
from skda._route.findings import FAILED, OK, Findings, gather
from skda._route.method import Method


def _takes(estimator: Any, name: str) -> bool:
    """A subclass of skda's may pass its arguments on as **kwargs."""
    passes_on = isinstance(estimator, TaxonEstimator) and any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in signature(estimator.fit).parameters.values()
    )
    return passes_on or has_fit_parameter(estimator, name)


class External(Method):
    """Each taxon gets a clone, and as `X` the coded variable followed by the coded covariates.

    An estimator whose `fit` takes `depth` gets the values as they are; any other gets them normalised.
    """

    def __init__(self, estimator: Any, design: Design) -> None:
        if isinstance(design.variable, Survival):
            raise ValueError(no_survival(estimator))
        self.estimator = clone(estimator, safe=False)
        if hasattr(estimator, "get_params") and "variable" in estimator.get_params():
            self.estimator.set_params(variable=design.name)
        if isinstance(estimator, TaxonEstimator):  # the columns of X are coded already
            self.estimator.covariates = self.estimator.reference = None
        columns = {design.name: design.variable.values}
        for term in design.adjusted_for():
            columns.update(zip(design.labels[term], design.terms[term], strict=True))
        self.X = pd.DataFrame(columns, index=design.ids)
        self.extra: dict[str, np.ndarray] = {}
        self.size_factor = design.scale.size_factor
        if _takes(estimator, "depth"):
            self.extra["depth"] = self.size_factor
            self.size_factor = np.ones(len(design.x))
        if design.clusters.repeated:
            if not _takes(estimator, "subject"):
                raise ValueError(
                    f"{type(estimator).__name__}.fit takes no `subject`, so it would treat repeated "
                    "samples as independent. Add that argument, or leave `subject` out."
                )
            self.extra["subject"] = design.subjects

    def test(self, taxa: Taxa, null_fit: None, effects: bool) -> Findings:
        singles = map(self._test, taxa.reads, taxa.taxon_covariates)
        return gather(zip(np.arange(len(taxa))[:, None], singles, strict=True), len(taxa))

    def _test(self, y: Floats, taxon_covariates: Floats) -> Findings:
        model = clone(self.estimator, safe=False)
        extra = {name: pd.Series(values, self.X.index, copy=True) for name, values in self.extra.items()}
        X = self.X.assign(
            **{f"taxon covariate {k}": row for k, row in enumerate(taxon_covariates) if row.any()}
        )
        model.fit(X, pd.Series(y / self.size_factor, self.X.index), **extra)
        return _findings(model.test())

    def facts(self, n_taxa: int) -> MethodFacts:
        return MethodFacts(MethodKind.EXTERNAL, name=type(self.estimator).__name__)


def _findings(result: Any) -> Findings:
    result = {"pvalue": result} if isinstance(result, Real) else result

    def get(name: str, default: Any = np.nan) -> Any:
        return (
            result.get(name, default)
            if isinstance(result, Mapping | pd.Series)
            else getattr(result, name, default)
        )

    if get("pvalue", None) is None:
        raise TypeError(
            f"test() must return a p-value or an object with `pvalue`, not {type(result).__name__}"
        )
    pvalue, effect, *rest = (np.array([get(name)], float) for name in ("pvalue", *INTERVAL_COLUMNS))
    status = get("status", OK)
    direction = get("direction", None)
    if status != OK or not 0 <= pvalue[0] <= 1:
        pvalue[0] = np.nan
        status = FAILED if status == OK else status
    return Findings(
        np.array([status], object),
        pvalue,
        Estimate(np.full(1, np.nan), None, effect, *rest),
        {name: Estimate(np.array([p], float)) for name, p in get("components", {}).items()},
        np.array([direction or (UP if effect[0] > 0 else DOWN if effect[0] < 0 else np.nan)], object),
        mean_effect=None if get("mean_effect", None) is None else np.array([get("mean_effect")], float),
    )
