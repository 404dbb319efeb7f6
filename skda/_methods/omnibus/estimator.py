"""The omnibus estimator."""

from collections.abc import Callable, Mapping
from typing import Any

from skda._design.design import Design
from skda._design.model.model import Model
from skda._methods.estimator import TaxonEstimator
from skda._methods.omnibus.method import COMPONENTS, Omnibus
from skda._methods.parameters import check_weights, documented
from skda._route.method import Method


@documented
class OmnibusTester(TaxonEstimator):
    """Test for any change, with one p-value from a rank score and the scores of all three models.

    This is the recommended test, and the default of :class:`MultiTaxonTester`. Its effect is a log
    fold change in which zeros count. It also reports the log ratio of plain means, the log odds ratio of
    presence and the log ratio of the median where present, and names the component that drove the result.

    Parameters
    ----------
    {design}
    weights : dict, optional
        The components to combine and their fixed relative weights, from ``"rank"``, ``"presence"``,
        ``"location"``, ``"mean"``, ``"shift"``, ``"spread"`` and ``"quantile_0.1"``,
        ``"quantile_0.25"``, ``"quantile_0.5"``, ``"quantile_0.75"``, ``"quantile_0.9"``. Choose them
        before you look at results; ``{"rank": 1}`` is a Wilcoxon test. By default a table learns each
        taxon's weights from its other taxa, and one taxon alone has the prior weights.

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from skda import OmnibusTester, datasets
    >>> study = datasets.make_case_control_study()
    >>> model = OmnibusTester(variable="group").fit(study, study.var_names[0])
    >>> model.summary().index[:3].tolist()
    ['rank', 'presence', 'location']
    """

    def __init__(
        self,
        variable: Any = None,
        *,
        covariates: Any = None,
        reference: Any = None,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        self.variable = variable
        self.covariates = covariates
        self.reference = reference
        self.weights = weights

    def _prepare(self, model: Model) -> Callable[[Design], Method]:
        check_weights(self.weights, COMPONENTS)
        return lambda design: Omnibus(design, self.weights)
