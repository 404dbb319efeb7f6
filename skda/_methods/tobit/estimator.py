"""The joint mixture Tobit estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.model.arguments import as_frame, is_labelled, match_each_other
from skda._design.model.effects import EffectScale, EffectUnit
from skda._design.model.model import Model
from skda._design.model.study import Study
from skda._design.taxa import Taxa
from skda._messages import check_choice
from skda._methods.parameters import check_number, documented, is_published
from skda._methods.regression.columns import Columns
from skda._methods.regression.estimator import NewSamples, TaxonRegressor, mean_of_known
from skda._methods.tobit.calibrated import CalibratedTobit
from skda._methods.tobit.method import HYPOTHESES, Tobit, TobitSettings
from skda._methods.tobit.published import PublishedTobit
from skda._methods.tobit.regression import JointRegression, NeverDetected, find_outcome


@documented
class JointMixtureTobit(TaxonRegressor):
    """Regress an outcome on a taxon's latent log abundance (Deng et al. 2026).

    A zero is either structural or an abundance below the sample's detection limit. The tested
    variable is the outcome, binary or continuous. The effect is its log odds, or its mean, per
    unit of log abundance.

    Parameters
    ----------
    {design}
    hypothesis : {"abundance", "presence", "joint"}, default "abundance"
        Whether to test the outcome's slope on abundance, its shift where the taxon is absent, or both.
    outcome_covariates : list of str or str, optional
        Covariates of the outcome. By default, `covariates`.
    abundance_covariates : list of str or str, optional
        Covariates of the mean log abundance. By default, `covariates`.
    zero_covariates : list of str or str, optional
        Covariates of the probability of a structural zero. By default, `covariates`.
    detection_limit : float, optional
        The least value that can be detected, in reads if there is a depth; smaller ones count as
        zeros. By default, the taxon's smallest positive value.
    mixture : bool, default True
        False takes every zero as censored, which is the paper's joint Tobit.
    {inference}

    Attributes
    ----------
    {fitted}
    {params}
        Its parts are ``outcome`` (a₀, b, and a₁ and a₂ as ``log_abundance`` and ``absent``), ``abundance``
        (γ and ``sigma``) and ``zero`` (δ).
    loglik_ : float
        The log-likelihood at the estimate, as a density of log abundance and without the penalty.
        With three or more levels, these attributes are for the other levels against the reference.
    structural_zero_proba_ : ndarray
        For each row of ``X``, the probability that the taxon is truly absent. NaN for a dropped sample.
    latent_log_abundance_ : ndarray
        For each row, the expected log relative abundance if the taxon is there.
    log_detection_limit_ : ndarray
        For each row, the detection limit on that scale.
    mean_log_abundance_ : ndarray
        For each row, the mean of the latent log abundance given its covariates.
    sigma_ : float
        The standard deviation around that mean.
    n_iter_ : int
        The number of Newton steps.

    Examples
    --------
    >>> from skda import JointMixtureTobit, datasets
    >>> study = datasets.make_case_control_study()
    >>> model = JointMixtureTobit(variable="group", hypothesis="joint").fit(study, study.var_names[0])
    >>> model.structural_zero_proba_.shape
    (150,)
    """

    _title = "Joint mixture Tobit"
    _regression: JointRegression | NeverDetected
    _tests_survival = False

    def __init__(
        self,
        variable: Any = None,
        *,
        covariates: Any = None,
        reference: Any = None,
        hypothesis: str = "abundance",
        outcome_covariates: Any = None,
        abundance_covariates: Any = None,
        zero_covariates: Any = None,
        detection_limit: float | None = None,
        mixture: bool = True,
        inference: str = "calibrated",
    ) -> None:
        self.variable = variable
        self.covariates = covariates
        self.reference = reference
        self.hypothesis = hypothesis
        self.outcome_covariates = outcome_covariates
        self.abundance_covariates = abundance_covariates
        self.zero_covariates = zero_covariates
        self.detection_limit = detection_limit
        self.mixture = mixture
        self.inference = inference

    def _parts(self) -> list[Any]:
        return [self.outcome_covariates, self.abundance_covariates, self.zero_covariates]

    def _effect_units(self, design: Design) -> tuple[EffectUnit, EffectUnit]:
        if design.variable.binary:
            scale, outcome = EffectScale.ODDS_RATIO, "log odds of the outcome"
        else:
            scale, outcome = EffectScale.DIFFERENCE, "change in the outcome"
        of_abundance = EffectUnit(scale, f"{outcome} per unit of log abundance")
        of_presence = EffectUnit(scale, f"{outcome} where present against absent")
        return of_presence if self.hypothesis == "presence" else of_abundance, of_presence

    def _prepare(self, model: Model) -> Callable[[Design], Tobit]:
        check_choice("hypothesis", self.hypothesis, HYPOTHESES)
        if not isinstance(self.mixture, bool | np.bool_):
            raise ValueError(f"`mixture` must be True or False, not {self.mixture!r}.")
        if self.hypothesis == "presence" and not self.mixture:
            raise ValueError("hypothesis='presence' needs structural zeros: set mixture=True.")
        if self.detection_limit is not None:
            check_number(
                "detection_limit", self.detection_limit, lambda v: 0 < v < np.inf, "a positive number"
            )
        outcome, abundance, zero = map(model.names, self._parts())
        settings = TobitSettings(
            self.hypothesis, outcome, abundance, zero, self.detection_limit, self.mixture
        )
        method = PublishedTobit if is_published(self.inference) else CalibratedTobit
        return lambda design: method(design, settings)

    def _regress(self, study: Study, columns: Columns, taxon: Taxa) -> None:
        design = study.design
        model = study.model
        per_sample = np.full((4, len(study.samples.frame)), np.nan)
        self._regression = NeverDetected()
        self.loglik_ = np.nan
        self.sigma_ = np.nan
        self.n_iter_ = 0
        if (taxon.reads >= (self.detection_limit or taxon.least)).any():
            self._regression = fit = JointRegression(
                columns,
                taxon,
                design.clusters,
                find_outcome(columns, is_factor=columns.tested in study.coding.levels),
                [design.adjusted_for(model.names(covariates)) for covariates in self._parts()],
                self.detection_limit,
                self.mixture,
                published=not self._is_calibrated(),
            )
            self.loglik_ = fit.loglik
            self.sigma_ = fit.sigma
            self.n_iter_ = abs(fit.steps)
            per_sample[:, study.rows] = fit.per_sample
        self.structural_zero_proba_, self.latent_log_abundance_ = per_sample[:2]
        self.log_detection_limit_, self.mean_log_abundance_ = per_sample[2:]
        # Coding a sample needs a value in every column, even where its outcome is what is to be predicted.
        first = study.rows[0]
        is_column = model.tested.parsed is None
        self._any_outcome = (
            {columns.tested: study.samples.frame[columns.tested].iloc[first]} if is_column else {}
        )

    def _mean(self, new: NewSamples) -> Floats:
        if isinstance(self._regression, NeverDetected):
            return np.zeros(len(new.frame))
        # Without depths at fit, the detection limit is a relative abundance already.
        size_factor = self._size_factors(new) if self._depths.were_used else np.ones(len(new.frame))
        return self._regression.mean(new.x, size_factor)

    def _reads(self, new: NewSamples, y: Floats) -> tuple[Floats, Floats]:
        """`y` in reads, and the size factors."""
        size_factor = self._size_factors(new)
        return y / self._units(new) * size_factor, size_factor

    def _score(self, new: NewSamples, y: Floats, weights: Floats) -> float:
        if isinstance(self._regression, NeverDetected):
            return np.nan
        return mean_of_known(self._regression.loglik_of(new.x, *self._reads(new, y)), weights)

    def predict_outcome(self, X: Any, y: Any, *, depth: Any = None) -> Floats:
        """Return the probability of the outcome, from each sample's abundance and covariates.

        A zero is weighed between absence and an abundance under the sample's detection limit.

        Parameters
        ----------
        X : DataFrame, array or AnnData
            The columns used at fit. The outcome is not used, and a frame need not have it.
        y : Series, array or str
            The taxon's abundance, in the same units as at fit.
        depth : Series, array or str, optional
            Each sample's total reads. The default is as for :meth:`predict`.

        Returns
        -------
        ndarray
            The probability of the level that is not the reference, or the mean of a continuous outcome.
            NaN where a covariate is missing.
        """
        self._check_regression()
        if isinstance(self._regression, NeverDetected):
            raise NotFittedError("The taxon was never detected at fit, so it says nothing of the outcome.")
        if not is_labelled(X):
            y, depth = match_each_other(y=y, depth=depth)
        frame = as_frame(X) if is_labelled(X) else self._frame(X)
        unknown = {
            name: value
            for name, value in self._any_outcome.items()
            if name not in frame or frame[name].hasnans
        }
        new = self._new_samples(X, frame.assign(**unknown), depth)
        with np.errstate(all="ignore"):
            return self._regression.expected_outcome(new.x, *self._reads(new, self._observed(new, y)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # its score is not an R²
        return tags
