"""Meta-analysis: the average effect over cohorts, from their calibrated z-scores and their effects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
from scipy.special import chdtrc

from skda._arrays import Bools, Floats
from skda._design.design import Design
from skda._design.model.description import DesignSummary
from skda._design.taxa import no_taxon_covariates
from skda._inference.combine import SMALLEST, simes, truncated_cauchy, z_score
from skda._inference.intervals import Estimate, tested
from skda._inference.per_unit import as_given
from skda._inference.regressor import Regressor
from skda._inference.training import Profiles, joint_profiles
from skda._methods.omnibus.magnitude import POOLED_WEIGHTS
from skda._multi.pooling import (
    ZScore,
    average_z,
    common_z,
    effect_variances,
    heterogeneity,
    pool_effects,
    weighted_mean,
)
from skda._results.account import with_meta_account
from skda._results.analysis import Columns
from skda._route.any_difference import by_contrast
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

#: Makes one z-score per taxon from the cohorts' z-scores and their information.
Rule = Callable[[Floats, Floats], ZScore]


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


def _most_cautious(comparisons: Sequence[Comparison]) -> Comparison:
    """The cohorts' methods differ only in their null models. What one of those forbids holds for all."""
    run = [comparison for comparison in comparisons if comparison.design.skip_reason is None]
    return min(run, key=lambda each: each.method.null is not None and each.method.null.is_permutation)


def _able(cohorts: Sequence[Cohort], place: int) -> Bools:
    """Which cohorts could test a comparison."""
    return np.array([cohort.comparisons[place].design.skip_reason is None for cohort in cohorts])


class _Pool:
    """One comparison in the cohorts that could test it. Arrays are cohorts × taxa."""

    def __init__(self, cohorts: Sequence[Cohort], place: int) -> None:
        self.able = _able(cohorts, place)
        cohorts = list(compress(cohorts, self.able))
        comparisons = [cohort.comparisons[place] for cohort in cohorts]
        self.method = _most_cautious(comparisons).method
        self.found = [cohort.findings[place] for cohort in cohorts]
        self.pvalues = np.array([found.pvalue for found in self.found])
        self.size = self.pvalues.shape[1]
        self.ok = ~np.isnan(self.pvalues)
        self.everyone = np.ones((len(cohorts), 1), bool)
        self.bounds = np.nan_to_num(self._stack(self.found, "bound"))

        # The variances of tied ranks and of presence. Neither depends on the labels.
        prevalence = np.array([cohort.prevalence for cohort in cohorts])
        of_ranks = self.ok * (1 - (1 - prevalence) ** 3)
        information = np.array([[_information(each.design)] for each in comparisons])
        self.weights = information * of_ranks
        self.average_z = partial(average_z, prevalence=prevalence)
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

    def _stack(self, records: Sequence[object], name: str, dtype: type = float) -> np.ndarray:
        values = (getattr(record, name, None) for record in records)
        return np.array([np.full(self.size, np.nan) if found is None else found for found in values], dtype)

    def _weights(self, name: str) -> Floats:
        return self.presence_weights if name == PRESENCE else self.weights

    def test(self, rule: Rule, used: Bools) -> Findings:
        """Only the p-values of the cohorts that are `used`."""
        main = tested(rule(self.main_z, self.effect_weights * used).z)
        components = {
            name: tested(rule(self._stack(parts, "z"), self._weights(name) * used).z)
            for name, parts in self.components.items()
        }
        return self._combine(replace(untested(OK, self.size), main=main, components=components), used)

    def estimate(self) -> Findings:
        """The average effects with their tests."""
        main, variances = self._pool(
            self.average_z, self.mains, self.main_z, self.effect_weights, self.bounds
        )
        components = {}
        for name, parts in self.components.items():
            pooled, _ = self._pool(self.average_z, parts, self._stack(parts, "z"), self._weights(name))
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
        return self._with_reasons(self.test(self.average_z, self.everyone))

    def _with_reasons(self, findings: Findings) -> Findings:
        status = np.where(np.isnan(findings.pvalue), _reason(self.found), OK)
        return replace(findings, status=status, profiles=None)

    def _pool(
        self,
        rule: Rule,
        estimates: Sequence[Estimate | None],
        z: Floats,
        information: Floats,
        bounds: Floats | float = 0.0,
    ) -> tuple[Estimate, Floats]:
        """One estimate from those of the cohorts, and the variances by which they were weighed."""
        pooled = rule(z, information)
        effects = self._stack(estimates, "effect")
        variances = effect_variances(
            effects, self._stack(estimates, "se"), information, pooled.between, bounds
        )
        return pool_effects(pooled.z, effects, variances), variances

    def _combine(self, findings: Findings, used: Bools) -> Findings:
        """One p-value from the components, once each is pooled over the cohorts."""
        ok = (self.ok & used).any(axis=0)
        if not ok.any():
            return with_status(findings)
        findings = replace(findings, sensitivity_tests=self._sensitivity_tests(used))
        if self.learns_weights:
            findings = replace(findings, profiles=self._profiles(used))
            return gather(
                [(ok, with_sensitivity_tests(self.method.conclude(findings.select(ok))))], self.size
            )
        z_scores = [part.z for part in (findings.main, *findings.components.values()) if part is not None]
        signed = [z for z in z_scores if z is not None]
        shift = np.nansum(signed, axis=0) / np.sqrt(len(signed))
        direction = find_direction(shift, shift, signed) if self.components or self.tests_effect else None
        return with_sensitivity_tests(
            with_status(replace(findings, pvalue=self._pvalue(findings, used), direction=direction))
        )

    def _profiles(self, used: Bools) -> Profiles:
        """The cohorts' side by side, in an order that comes from their contents and not from their names."""
        profiles = [found.profiles for found in compress(self.found, used) if found.profiles is not None]
        return joint_profiles(sorted(profiles, key=lambda each: np.nansum(np.abs(each.profile))))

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
        pvalues[self.able] = [self.test(self.average_z, used[:, None]).pvalue for used in others]
        return pvalues

    def common_pvalue(self) -> Floats:
        """That of one effect which all cohorts share."""
        return self.test(common_z, self.everyone).pvalue

    def agreement(self, average: Findings) -> Columns:
        """How far the cohorts agree with their `average`."""
        effects = self._stack(self.mains, "effect")
        common, _ = self._pool(common_z, self.mains, self.main_z, self.effect_weights, self.bounds)
        i2, pvalue = heterogeneity(common, effects, self._stack(self.mains, "se"), self.main_z, self.bounds)
        mine = np.where(np.isnan(effects), self.main_z, effects)
        effect, z = (self._stack([average.main], name) for name in ("effect", "z"))
        return {
            "n_cohorts": self.ok.sum(axis=0),
            "n_agreeing": (self.ok & (mine * np.where(np.isnan(effect), z, effect) > 0)).sum(axis=0),
            "i2": i2,
            "heterogeneity_pvalue": pvalue,
        }


def _reason(found: Sequence[Findings]) -> np.ndarray:
    """Why no cohort tested a taxon: the first, by the alphabet, of the statuses in those that have it."""
    statuses = np.sort([findings.status for findings in found], axis=0)
    first = ((statuses != ABSENT) & (statuses != OK)).argmax(axis=0)
    return statuses[first, np.arange(len(first))]


def _worst(pvalue: Floats, left_out: Floats) -> Columns:
    """Without the only cohort that has a taxon, there is no evidence."""
    worst = np.nan_to_num(left_out, nan=1.0).max(axis=0)
    return {"worst_leave_one_out_pvalue": np.where(np.isnan(pvalue), np.nan, worst)}


def _of_any_difference(contrasts: Sequence[Columns], pvalues: Floats) -> Columns:
    """The cohorts' agreement on the whole variable, from that on each contrast and their `pvalues`."""
    columns = {name: np.column_stack([each[name] for each in contrasts]) for name in contrasts[0]}
    strongest = np.nan_to_num(pvalues, nan=2.0).argmin(axis=1)
    return {
        "n_cohorts": columns["n_cohorts"].max(axis=1),
        "n_agreeing": columns["n_agreeing"][np.arange(len(strongest)), strongest],
        "i2": np.fmax.reduce(columns["i2"], axis=1),
        "heterogeneity_pvalue": simes(columns["heterogeneity_pvalue"]),
    }


@np.errstate(all="ignore")
def meta_analyse(
    cohorts: Sequence[Cohort], summary: DesignSummary
) -> tuple[dict[str | None, Findings], dict[str | None, Columns], DesignSummary]:
    """The findings for each contrast and the whole variable, how the cohorts agree, and what was done."""
    comparisons = cohorts[0].comparisons
    # The whole variable is tested as in one study: by each level against the rest, or by its one contrast.
    of_whole = [place for place, each in enumerate(comparisons) if each.key is None] or [0]
    averages = []
    agreement: dict[str | None, Columns] = {}
    by_level = []
    strongest = []
    common = []
    left_out = []
    for place, comparison in enumerate(comparisons):
        if not _able(cohorts, place).any():
            found = [cohort.findings[place] for cohort in cohorts]
            averages.append(Findings(_reason(found), found[0].pvalue))
            continue
        pool = _Pool(cohorts, place)
        average = pool.test_all() if comparison.key is None else pool.estimate()
        averages.append(average)
        common_pvalue = pool.common_pvalue()
        without_each = pool.without_each(average)
        if place in of_whole:
            common.append(common_pvalue)
            left_out.append(without_each)
        if comparison.key is not None:
            strongest.append(average.pvalue)
            worst = _worst(average.pvalue, without_each[pool.able])
            agreement[comparison.key] = {"common_pvalue": common_pvalue} | pool.agreement(average) | worst
        elif not agreement:  # no cohort can test the reference level, so no contrast has an effect
            strongest.append(average.pvalue)
            without_effect = {"n_agreeing": np.full(pool.size, np.nan)}
            by_level.append(pool.agreement(average) | without_effect)
    findings = by_contrast(comparisons, averages)
    whole = findings[None]
    if common:
        whole_without_each = np.array([simes(rows) for rows in np.stack(left_out, axis=2)])
        agreement[None] = (
            {"common_pvalue": simes(np.column_stack(common))}
            | _of_any_difference(list(agreement.values()) or by_level, np.column_stack(strongest))
            | _worst(whole.pvalue, whole_without_each)
        )
    n_tested = int((whole.status == OK).sum())
    method = _most_cautious([each for cohort in cohorts for each in cohort.comparisons]).method
    accounts = {cohort.name: cohort.summary for cohort in cohorts}
    return findings, agreement, with_meta_account(summary, accounts, method.facts(n_tested))
