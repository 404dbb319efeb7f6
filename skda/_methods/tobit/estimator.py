"""The joint mixture Tobit estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.forms import with_functional_forms
from skda._design.model.effects import EffectScale, EffectUnit
from skda._design.model.model import Model
from skda._design.model.study import Study
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._messages import check_choice
from skda._methods.estimator import TaxonEstimator
from skda._methods.parameters import check_number, documented, is_published
from skda._methods.tobit.calibrated import CalibratedTobit
from skda._methods.tobit.method import HYPOTHESES, Tobit, TobitSettings
from skda._methods.tobit.published import PublishedTobit


@documented
class JointMixtureTobit(TaxonEstimator):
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
    loglik_ : float
        The log-likelihood at the estimate, as a density of log abundance and without the penalty.
        With three or more levels, this and the attributes below are for the reference against the rest.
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

    def _inspect(self, study: Study, values: Floats) -> None:
        design = study.design
        if len(study.tested) > 1:
            design = study.directions()[0]
        per_sample = np.full((4, len(study.samples.frame)), np.nan)
        self.loglik_ = np.nan
        self.sigma_ = np.nan
        self.n_iter_ = 0
        if values.any():
            design = with_functional_forms(design) if self._is_calibrated() else design
            fit = self._prepare(study.model)(design).details(
                Taxa(values, design.scale.size_factor, no_taxon_covariates(values))
            )
            self.loglik_ = fit.loglik
            self.sigma_ = fit.sigma
            self.n_iter_ = fit.steps
            per_sample[:, study.rows] = fit.absence, fit.latent, fit.limit, fit.mean
        self.structural_zero_proba_, self.latent_log_abundance_ = per_sample[:2]
        self.log_detection_limit_, self.mean_log_abundance_ = per_sample[2:]
