"""The ZINQ-L estimator."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skda._design.design import Design
from skda._design.model.effects import ODDS_OF_PRESENCE, EffectScale, EffectUnit
from skda._design.model.model import Model
from skda._messages import check_choice
from skda._methods.estimator import TaxonEstimator
from skda._methods.parameters import check_number, documented, is_published
from skda._methods.zinql.calibrated import CalibratedZINQL
from skda._methods.zinql.published import PublishedZINQL
from skda._route.method import Method


@documented
class ZINQLTester(TaxonEstimator):
    """Test presence and several quantiles of abundance (ZINQ-L, Li et al. 2025).

    It assumes no distribution, and finds changes in a tail or a subgroup that leave the mean alone.
    The effect is the log ratio of the median abundance where the taxon is present. Its sign
    need not be the taxon's `direction`, which counts zeros too.

    Parameters
    ----------
    {design}
    quantiles : sequence of float, default (0.1, 0.25, 0.5, 0.75, 0.9)
        The levels at which positive abundances are compared.
    combine : {"minp", "cauchy"}, default "minp"
        How the components' p-values are combined.
    presence_covariates : list of str or str, optional
        Covariates of the presence model, if they differ.
    {inference}
    random_state : int, RandomState or None, default 0
        Seeds the jitter that the published test adds to integer counts.

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from skda import ZINQLTester, datasets
    >>> study = datasets.make_demo_study()
    >>> model = ZINQLTester(variable="group", covariates=["age"])
    >>> result = model.fit(study, study.var_names[0], subject="subject").test()
    >>> result.level, result.reference, result.status
    ('treated', 'control', 'ok')
    """

    def __init__(
        self,
        variable: Any = None,
        *,
        covariates: Any = None,
        reference: Any = None,
        quantiles: Sequence[float] = (0.1, 0.25, 0.5, 0.75, 0.9),
        combine: str = "minp",
        presence_covariates: Any = None,
        inference: str = "calibrated",
        random_state: Any = 0,
    ) -> None:
        self.variable = variable
        self.covariates = covariates
        self.reference = reference
        self.quantiles = quantiles
        self.combine = combine
        self.presence_covariates = presence_covariates
        self.inference = inference
        self.random_state = random_state

    def _effect_units(self, design: Design) -> tuple[EffectUnit, EffectUnit]:
        return EffectUnit(
            EffectScale.FOLD_CHANGE, "log ratio of median abundance where present"
        ), ODDS_OF_PRESENCE

    def _parts(self) -> list[Any]:
        return [self.presence_covariates]

    def _prepare(self, model: Model) -> Callable[[Design], Method]:
        check_choice("combine", self.combine, ("minp", "cauchy"))
        quantiles = np.atleast_1d(self.quantiles).tolist()
        for level in quantiles or [None]:
            check_number("quantiles", level, lambda q: 0 < q < 1, "one or more numbers between 0 and 1")
        presence = model.names(self.presence_covariates)
        if is_published(self.inference):
            seed = check_random_state(self.random_state).randint(2**31)
            return lambda design: PublishedZINQL(design, quantiles, self.combine, presence, seed)
        return lambda design: CalibratedZINQL(design, quantiles, self.combine, presence)
