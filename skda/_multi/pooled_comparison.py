"""One comparison, pooled over cohorts from their calibrated z-scores and their effects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np
from scipy.special import chdtrc

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.model.description import DesignSummary
from skda._design.taxa import no_taxon_covariates
from skda._inference.combine import SMALLEST, truncated_cauchy, z_score
from skda._inference.intervals import Estimate, tested
from skda._inference.per_unit import as_given
from skda._inference.regressor import Regressor
from skda._inference.training import Profiles, joint_profiles
from skda._methods.omnibus.magnitude import POOLED_WEIGHTS
from skda._multi.pooling import (
    RandomEffects,
    ZScore,
    common_z,
    effect_variances,
    heterogeneity,
    pool_effects,
    weighted_mean,
)
from skda._results.analysis import Columns
from skda._route.comparison import Comparison
from skda._route.direction import DOWN, UP, find_direction
from skda._route.findings import (
    ABSENT,
    OK,
    PRESENCE,
    Findings,
    SensitivityTest,
    gather,
    untested,
    with_status,
)
from skda._route.sensitivity import with_sensitivity_tests

#: Makes one z-score per taxon from the cohorts'.
Rule = Callable[[RandomEffects], ZScore]


@dataclass(frozen=True)
class Cohort:
    name: str
    comparisons: Sequence[Comparison]
    #: Of each comparison. All cohorts have the same comparisons, in the same order.
    findings: Sequence[Findings]
    prevalence: Floats
    summary: DesignSummary


def _information(design: Design) -> float:
    """The sum of squares of the variable that covariates leave, with repeated visits discounted."""
    regressor = Regressor(design, design.basis())
    multiplier = regressor.multiplier(None, no_taxon_covariates(regressor.x[None]))
    return float(multiplier.information[0] * regressor.scale**2)


def most_cautious(comparisons: Sequence[Comparison]) -> Comparison:
    """The cohorts' methods differ only in their null models. What one of those forbids holds for all."""
    run = [comparison for comparison in comparisons if comparison.design.skip_reason is None]
    return min(run, key=lambda each: each.method.null is not None and each.method.null.is_permutation)


def able_cohorts(cohorts: Sequence[Cohort], place: int) -> Bools:
    """Which cohorts could test a comparison."""
    return np.array([cohort.comparisons[place].design.skip_reason is None for cohort in cohorts])


class PooledComparison:
    """One comparison in the cohorts that could test it. Arrays are cohorts × taxa."""

    def __init__(self, cohorts: Sequence[Cohort], place: int) -> None:
        self.able = able_cohorts(cohorts, place)
        cohorts = list(compress(cohorts, self.able))
        comparisons = [cohort.comparisons[place] for cohort in cohorts]
        self.method = most_cautious(comparisons).method
        self.found = [cohort.findings[place] for cohort in cohorts]
        self.pvalues = np.array([found.pvalue for found in self.found])
        self.size = self.pvalues.shape[1]
        self.ok = ~np.isnan(self.pvalues)
        self.tested = self.ok.any(axis=0)
        self.everyone = np.ones((len(cohorts), 1), bool)
        self.bounds = np.nan_to_num(self._stack(self.found, "bound"))

        # The variances of tied ranks and of presence. Neither depends on the labels.
        prevalence = np.array([cohort.prevalence for cohort in cohorts])
        of_ranks = self.ok * (1 - (1 - prevalence) ** 3)
        information = np.array([[_information(each.design)] for each in comparisons])
        self.weights = information * of_ranks
        self.presence_weights = information * self.ok * prevalence * (1 - prevalence)
        self.effect_weights = (
            np.array([[_information(as_given(each.design))] for each in comparisons]) * of_ranks
        )

        names = (
            name for found in self.found for name, part in found.components.items() if part.z is not None
        )
        self.components = {
            name: [found.components.get(name) for found in self.found]
            for name in dict.fromkeys(names)
            if name not in POOLED_WEIGHTS
        }
        self.mains = [found.main for found in self.found]
        self.main_z = self._stack(self.mains, "z")
        self.learns_weights = any(found.driver is not None for found in self.found)
        self.tests_effect = np.array_equal(self._stack(self.mains, "pvalue"), self.pvalues, equal_nan=True)
        if not self.components and not self.tests_effect:  # a third party shows a p-value and a direction
            directions = self._stack(self.found, "direction", object)
            signs = 1.0 * (directions == UP) - (directions == DOWN)
            self.main_z = signs * z_score(np.maximum(self.pvalues, SMALLEST))
            self.tests_effect = bool(signs.any())
        self.main_model = RandomEffects(self.main_z, self.effect_weights, prevalence)
        self.component_models = {
            name: RandomEffects(self._stack(parts, "z"), self._weights(name), prevalence)
            for name, parts in self.components.items()
        }

    def _stack(self, records: Sequence[object], name: str, dtype: type = float) -> np.ndarray:
        values = (getattr(record, name, None) for record in records)
        return np.array([np.full(self.size, np.nan) if found is None else found for found in values], dtype)

    def _weights(self, name: str) -> Floats:
        return self.presence_weights if name == PRESENCE else self.weights

    def test(self, rule: Rule, used: Bools) -> Findings:
        """Only the p-values. `rule` pools the cohorts that are `used`."""
        main = tested(rule(self.main_model).z)
        components = {name: tested(rule(model).z) for name, model in self.component_models.items()}
        return self._combine(replace(untested(OK, self.size), main=main, components=components), used)

    def estimate(self) -> Findings:
        """The average effects with their tests."""
        main, variances = self._pool(self.main_model.average(), self.mains, self.effect_weights, self.bounds)
        components = {}
        for name, parts in self.components.items():
            pooled, _ = self._pool(self.component_models[name].average(), parts, self._weights(name))
            has_effect = any(part is not None and part.effect is not None for part in parts)
            components[name] = pooled if has_effect else Estimate(pooled.pvalue, pooled.z)
        side = weighted_mean(self.bounds, variances)
        bound = np.where(np.abs(side) > 0.5, np.sign(side), 0.0)
        findings = replace(untested(OK, self.size), main=main, components=components, bound=bound)
        if any(found.shrunk is not None for found in self.found):
            share = weighted_mean(self._stack(self.found, "shrunk"), variances)
            findings = replace(findings, shrunk=(share > 0.5).astype(float))
        if any(found.mean_effect is not None for found in self.found):
            means = weighted_mean(self._stack(self.found, "mean_effect"), variances)
            findings = replace(findings, mean_effect=np.where(bound == 0, means, np.nan))
        return self._with_reasons(self._combine(findings, self.everyone))

    def test_all(self) -> Findings:
        """The test of the average effect, without the effect."""
        return self._with_reasons(self.test(RandomEffects.average, self.everyone))

    def _with_reasons(self, findings: Findings) -> Findings:
        status = np.where(np.isnan(findings.pvalue), reason_untested(self.found), OK)
        return replace(findings, status=status)

    def _pool(
        self,
        pooled: ZScore,
        estimates: Sequence[Estimate | None],
        information: Floats,
        bounds: Floats | float = 0.0,
    ) -> tuple[Estimate, Floats]:
        """One estimate from those of the cohorts, and the variances by which they were weighed."""
        effects = self._stack(estimates, "effect")
        variances = effect_variances(
            effects, self._stack(estimates, "se"), information, pooled.between, bounds
        )
        return pool_effects(pooled.z, effects, variances), variances

    def _combine(self, findings: Findings, used: Bools) -> Findings:
        """One p-value from the components, once each is pooled over the cohorts."""
        if not (self.ok & used).any():
            return with_status(findings)
        findings = replace(findings, sensitivity_tests=self._sensitivity_tests(used))
        if self.learns_weights:
            concluded = self.method.conclude(replace(findings.select(self.tested), profiles=self.profiles))
            concluded = with_sensitivity_tests(replace(concluded, profiles=None))
            return gather([(self.tested, concluded)], self.size)
        z_scores = [part.z for part in (findings.main, *findings.components.values()) if part is not None]
        signed = [z for z in z_scores if z is not None]
        shift = np.nansum(signed, axis=0) / np.sqrt(len(signed))
        direction = find_direction(shift, shift, signed) if self.components or self.tests_effect else None
        return with_sensitivity_tests(
            with_status(replace(findings, pvalue=self._pvalue(findings, used), direction=direction))
        )

    @cached_property
    def profiles(self) -> Profiles:
        """The cohorts' side by side, in an order that comes from their contents and not from their names.

        They hold nothing of the variable, so they also serve when a cohort is left out.
        """
        profiles = [found.profiles for found in self.found if found.profiles is not None]
        joint = joint_profiles(sorted(profiles, key=lambda each: np.nansum(np.abs(each.profile))))
        return Profiles(joint.profile[self.tested], joint.prevalence[self.tested])

    def _sensitivity_tests(self, used: Bools) -> dict[str, SensitivityTest]:
        """Each of their z-scores, summed over the cohorts that have the test."""
        pooled = {}
        for name in dict.fromkeys(name for found in self.found for name in found.sensitivity_tests):
            has_test = [name in found.sensitivity_tests for found in self.found]
            tests = [found.sensitivity_tests[name] for found in compress(self.found, has_test)]
            by_cohort = np.array([[test.z, test.primary_z, *test.bias_z.T] for test in tests])
            weights = (self.weights * used)[has_test]
            z, primary_z, *bias_z = (common_z(each, weights).z for each in by_cohort.swapaxes(0, 1))
            pooled[name] = SensitivityTest(z, primary_z, np.column_stack(bias_z))
        return pooled

    def _pvalue(self, findings: Findings, used: Bools) -> Floats:
        if self.tests_effect and findings.main is not None:
            return findings.main.pvalue
        if self.components:  # presence has half the weight
            others = max(len(self.components) - 1, 1)
            weights = np.array([1 if name == PRESENCE else 1 / others for name in self.components])
            pvalues = np.column_stack([part.pvalue for part in findings.components.values()])
            return np.maximum(truncated_cauchy(pvalues, weights), SMALLEST)
        counted = self.ok & used  # without directions, Fisher's combination
        total = -2 * np.log(np.where(counted, np.maximum(self.pvalues, SMALLEST), 1)).sum(axis=0)
        pvalue = np.maximum(chdtrc(2 * counted.sum(axis=0), total), SMALLEST)
        return np.where(counted.any(axis=0), pvalue, np.nan)

    def without_each(self, average: Findings) -> Floats:
        """A row of p-values for each cohort that is left out. One that was not able changes nothing."""
        pvalues = np.tile(average.pvalue, (len(self.able), 1))
        others = ~np.eye(len(self.found), dtype=bool)
        pvalues[self.able] = [
            self.test(partial(RandomEffects.average, without=cohort), used[:, None]).pvalue
            for cohort, used in enumerate(others)
        ]
        return pvalues

    def common_pvalue(self) -> Floats:
        """That of one effect which all cohorts share."""
        return self.test(RandomEffects.common, self.everyone).pvalue

    def agreement(self, average: Findings) -> Columns:
        """How far the cohorts agree with their `average`."""
        effects = self._stack(self.mains, "effect")
        common, _ = self._pool(self.main_model.common(), self.mains, self.effect_weights, self.bounds)
        i2, pvalue = heterogeneity(common, effects, self._stack(self.mains, "se"), self.main_z, self.bounds)
        mine = np.where(np.isnan(effects), self.main_z, effects)
        effect, z = (self._stack([average.main], name) for name in ("effect", "z"))
        return {
            "n_cohorts": self.ok.sum(axis=0),
            "n_agreeing": (self.ok & (mine * np.where(np.isnan(effect), z, effect) > 0)).sum(axis=0),
            "i2": i2,
            "heterogeneity_pvalue": pvalue,
        }


def reason_untested(found: Sequence[Findings]) -> np.ndarray:
    """Why no cohort tested a taxon: the first, by the alphabet, of the statuses in those that have it."""
    statuses = np.sort([findings.status for findings in found], axis=0)
    first = ((statuses != ABSENT) & (statuses != OK)).argmax(axis=0)
    return statuses[first, np.arange(len(first))]
