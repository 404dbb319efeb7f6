"""The estimator for a third party's scores."""

from collections.abc import Callable, Mapping
from typing import Any

from skda._design.design import Design
from skda._design.model.model import Model
from skda._methods.custom.method import Custom, TaxonBatch
from skda._methods.estimator import TaxonEstimator
from skda._methods.parameters import check_weights, documented
from skda._route.method import Method


@documented
class ScoreTester(TaxonEstimator):
    """Test your own scores, with skda's calibration, depth handling and fold change.

    A score is any number per taxon and sample that is computed without the tested variable, such as
    a residual of your model's null fit. skda regresses it on the covariates, and
    calibrates the residuals by the design's null model.

    Parameters
    ----------
    {design}
    scores : callable, optional
        Takes a :class:`TaxonBatch`, and returns an array of taxa × samples or a dict of them by
        name. Each row must depend on its own taxon alone. By default, the abundance itself.
    weights : dict, optional
        Fixed weights of the named scores. By default they start equal, and are learnt from the table.

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> import numpy as np
    >>> from skda import MultiTaxonTester, ScoreTester, datasets
    >>> def roots(batch):
    ...     return {"root": np.sqrt(batch.abundance), "found": batch.reads > 0}
    >>> tester = MultiTaxonTester(ScoreTester(scores=roots), variable="group")
    >>> "root_pvalue" in tester.fit(datasets.make_case_control_study()).test()
    True
    """

    def __init__(
        self,
        variable: Any = None,
        *,
        covariates: Any = None,
        reference: Any = None,
        scores: Callable[[TaxonBatch], Any] | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        self.variable = variable
        self.covariates = covariates
        self.reference = reference
        self.scores = scores
        self.weights = weights

    def _prepare(self, model: Model) -> Callable[[Design], Method]:
        if self.scores is not None and not callable(self.scores):
            raise TypeError(f"`scores` must be a function of a TaxonBatch, not {self.scores!r}.")
        check_weights(self.weights)
        return lambda design: Custom(design, self.scores or abundance, self.weights)


def abundance(batch: TaxonBatch) -> Any:
    return batch.abundance
