"""The omnibus estimator."""

from collections.abc import Callable, Mapping
from typing import Any

from skda._estimators.base import TaxonEstimator
from skda._estimators.parameters import check_number, documented
from skda._inference.design import Design
from skda._inputs.messages import check_choice
from skda._inputs.model import Model
from skda._methods.columns import Method
from skda._methods.omnibus import WEIGHTS, Omnibus


@documented
class OmnibusTester(TaxonEstimator):
    """Test for any change, with one p-value from the scores of all three models.

    This is the recommended test, and the default of :class:`MultiTaxonTester`. It reports the log
    odds ratio of presence beside its effect, the log ratio of the median where present, and names
    the component that drove the result.

    Parameters
    ----------
    {design}
    weights : dict, optional
        The components to combine and their relative weights, from ``"presence"``, ``"location"``,
        ``"mean"``, ``"shift"``, ``"spread"`` and ``"quantile_0.1"``, ``"quantile_0.25"``,
        ``"quantile_0.5"``, ``"quantile_0.75"``, ``"quantile_0.9"``. Choose them before you look
        at results.

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from skda import OmnibusTester, datasets
    >>> study = datasets.make_case_control_study()
    >>> model = OmnibusTester(variable="group").fit(study, study.var_names[0])
    >>> model.summary().index[:3].tolist()
    ['presence', 'location', 'shift']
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
        weights = WEIGHTS if self.weights is None else self.weights
        if not isinstance(weights, Mapping):
            raise ValueError(f"`weights` must map components to numbers, not {weights!r}.")
        for name, weight in weights.items():
            check_choice("weights", name, WEIGHTS)
            check_number("weights", weight, lambda w: 0 <= w < float("inf"), "numbers of at least 0")
        check_number("weights", sum(weights.values()), lambda total: total > 0, "positive in sum")
        return lambda design: Omnibus(design, weights)
