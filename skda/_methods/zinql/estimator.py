"""The ZINQ-L estimator."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.model.effects import ODDS_OF_PRESENCE, EffectScale, EffectUnit
from skda._design.model.model import Model
from skda._design.model.study import Study
from skda._design.taxa import Taxa
from skda._messages import check_choice
from skda._methods.parameters import check_number, documented, is_published
from skda._methods.regression.columns import Columns
from skda._methods.regression.estimator import NewSamples, TaxonRegressor, mean_of_known
from skda._methods.zinql.calibrated import CalibratedZINQL
from skda._methods.zinql.method import ZINQL
from skda._methods.zinql.published import PublishedZINQL
from skda._methods.zinql.regression import TwoPartRegression
from skda._route.any_difference import by_contrast
from skda._route.chunk import test_chunk
from skda._route.comparison import Comparison
from skda._route.method import Method
from skda._threads import one_blas_thread

_COMBINATIONS = ("minp", "cauchy")
#: The levels that the paper proposes. `score` always uses them, so that any two models can be compared.
_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)


@documented
class ZINQLTester(TaxonRegressor):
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
        How the components' p-values are combined. :meth:`summary` shows both ways.
    presence_covariates : list of str or str, optional
        Covariates of the presence model, if they differ.
    {inference}
    random_state : int, RandomState or None, default 0
        Seeds the jitter that the published test adds to integer counts.

    Attributes
    ----------
    {fitted}
    {params}
        Its parts are ``presence``, in log odds, and ``quantile_0.5`` and so on, in log abundance.

    Examples
    --------
    >>> from skda import ZINQLTester, datasets
    >>> study = datasets.make_demo_study()
    >>> model = ZINQLTester(variable="group", covariates=["age"])
    >>> result = model.fit(study, study.var_names[0], subject="subject").test()
    >>> result.level, result.reference, result.status
    ('treated', 'control', 'ok')
    """

    _title = "ZINQ-L"
    _regression: TwoPartRegression

    def __init__(
        self,
        variable: Any = None,
        *,
        covariates: Any = None,
        reference: Any = None,
        quantiles: Sequence[float] = _LEVELS,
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
        check_choice("combine", self.combine, _COMBINATIONS)
        quantiles = np.atleast_1d(self.quantiles).tolist()
        for level in quantiles or [None]:
            check_number("quantiles", level, lambda q: 0 < q < 1, "one or more numbers between 0 and 1")
        presence = model.names(self.presence_covariates)
        if is_published(self.inference):
            seed = check_random_state(self.random_state).randint(2**31)
            return lambda design: PublishedZINQL(design, quantiles, self.combine, presence, seed)
        return lambda design: CalibratedZINQL(design, quantiles, self.combine, presence)

    def _inspect(
        self, study: Study, comparisons: Sequence[Comparison], values: Floats, layer: str | None
    ) -> None:
        super()._inspect(study, comparisons, values, layer)
        self._tests = comparisons, values[None].copy()

    def _combined_pvalues(self, key: str | None) -> dict[str, float]:
        """Section 2.3's two tests. Each takes the whole route, so it is what that `combine` would report."""
        comparisons, values = self._tests
        pvalues = {}
        for combine in _COMBINATIONS:
            changed = [_combined_by(comparison, combine) for comparison in comparisons]
            with one_blas_thread():
                found = [each.conclude(test_chunk(each, values, None)) for each in changed]
            pvalues[combine] = float(by_contrast(changed, found)[key].pvalue[0])
        return pvalues

    def _regress(self, study: Study, columns: Columns, taxon: Taxa) -> None:
        design = study.design
        self._regression = TwoPartRegression(
            columns,
            taxon,
            design.clusters,
            levels=np.unique(self.quantiles).tolist(),
            presence_terms=[
                columns.tested,
                *design.adjusted_for(study.model.names(self.presence_covariates)),
            ],
            quantile_terms=[columns.tested, *design.adjusted_for()],
            mixed=design.clusters.repeated and not self._is_calibrated(),
        )

    def _mean(self, new: NewSamples) -> Floats:
        return self._regression.mean(new.x)

    def _score(self, new: NewSamples, y: Floats, weights: Floats) -> float:
        error = y - self._regression.quantiles(new.x, _LEVELS) * self._units(new)
        pinball_loss = error * (np.array(_LEVELS)[:, None] - (error < 0))
        return -mean_of_known(pinball_loss.mean(axis=0), weights)

    def predict(self, X: Any, depth: Any = None, *, quantile: float | None = None) -> Floats:
        """Return the taxon's expected abundance or a quantile, in the units of the `y` that was fitted.

        Parameters
        ----------
        X : DataFrame, array or AnnData
            The columns used at fit.
        depth : Series, array or str, optional
            As for :meth:`FlexibleQuasiLikelihood.predict`.
        quantile : float, optional
            A level of the two-part quantile function, in which zeros count. It is 0 up to the probability
            that the taxon is absent.

        Returns
        -------
        ndarray
            A value per sample, NaN where a covariate is missing.
        """
        if quantile is None:
            return super().predict(X, depth)
        check_number("quantile", quantile, lambda q: 0 < q < 1, "a number between 0 and 1")
        new = self._new_samples(X, self._frame(X), depth)
        with np.errstate(all="ignore"):
            return self._as_predicted(new, self._regression.quantiles(new.x, [quantile])[0])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # its score is not an R²
        return tags


def _combined_by(comparison: Comparison, combine: str) -> Comparison:
    changed = copy(comparison)
    if isinstance(method := copy(getattr(comparison, "method", None)), ZINQL):  # a skipped one has none
        method.combine = combine
        changed.method = method
    return changed
