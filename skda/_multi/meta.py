"""Meta-analysis: the cohorts' calibrated deviates are summed, and their effects averaged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from skda._arrays import Floats
from skda._design.taxa import no_rows
from skda._inference.combine import SMALLEST, deviate, simes, truncated_cauchy
from skda._inference.intervals import Estimate, tested
from skda._inference.regressor import Regressor
from skda._inputs.model.description import DesignSummary
from skda._methods.any_difference import any_difference
from skda._methods.comparison import Comparison
from skda._methods.direction import DOWN, UP, find_direction
from skda._methods.findings import ABSENT, OK, Findings, gather, judged, untested
from skda._multi.pooling import heterogeneity, pool_effects, sum_deviates
from skda._results.analysis import Columns
from skda._scores.magnitude import POOLED_WEIGHTS
from skda._scores.presence import PRESENCE


@dataclass(frozen=True)
class Cohort:
    name: str
    comparisons: Sequence[Comparison]
    #: By each contrast's key, and under None for the whole variable.
    findings: Mapping[str | None, Findings]
    prevalence: Floats
    summary: DesignSummary

    @property
    def contrasts(self) -> dict[str, Comparison]:
        return {comparison.key: comparison for comparison in self.comparisons if comparison.key is not None}


def _information(comparison: Comparison) -> float:
    """The sum of squares of the variable that covariates leave, with repeated visits discounted."""
    regressor = Regressor(comparison.design, comparison.design.basis())
    instrument = regressor.instrument(None, no_rows(regressor.x[None]))
    return float(instrument.information[0] * regressor.scale**2)


def _stack(estimates: Sequence[Estimate | None], name: str, size: int) -> Floats:
    values = (getattr(estimate, name, None) for estimate in estimates)
    return np.array([np.full(size, np.nan) if found is None else found for found in values], float)


class _Pool:
    """One contrast in the cohorts that could test it. Arrays are cohorts × taxa."""

    def __init__(self, cohorts: Sequence[Cohort], key: str) -> None:
        comparisons = [cohort.contrasts[key] for cohort in cohorts]
        self.found = [cohort.findings[key] for cohort in cohorts]
        self.method = comparisons[0].method
        self.pvalues = np.array([found.pvalue for found in self.found])
        self.size, self.ok = self.pvalues.shape[1], ~np.isnan(self.pvalues)
        information = np.array([[_information(comparison)] for comparison in comparisons]) * self.ok
        prevalence = np.array([cohort.prevalence for cohort in cohorts])
        # The variances of tied ranks and of presence. Neither depends on the labels.
        self.weights = information * (1 - (1 - prevalence) ** 3)
        self.presence_weights = information * prevalence * (1 - prevalence)
        self.mains = [found.main for found in self.found]
        names = dict.fromkeys(
            name for f in self.found for name, part in f.components.items() if part.z is not None
        )
        self.components = {
            name: [found.components.get(name) for found in self.found]
            for name in names
            if name not in POOLED_WEIGHTS
        }
        self.z = {name: _stack(parts, "z", self.size) for name, parts in self.components.items()}
        self.main_z = _stack(self.mains, "z", self.size)
        self.borrows = any(found.driver is not None for found in self.found)
        self.tests_effect = np.array_equal(
            _stack(self.mains, "pvalue", self.size), self.pvalues, equal_nan=True
        )
        if not self.z and not self.tests_effect:  # a third party's test shows only its p-value and direction
            directions = [found.direction for found in self.found]
            signs = [np.zeros(self.size) if d is None else 1.0 * (d == UP) - (d == DOWN) for d in directions]
            self.main_z = np.array(signs) * deviate(np.maximum(self.pvalues, SMALLEST))
            self.tests_effect = bool(np.any(signs))

    def _weights(self, name: str) -> Floats:
        return self.presence_weights if name == PRESENCE else self.weights

    def test(self, without: int | None = None) -> Findings:
        """Each component's deviates are summed over the cohorts, and then the components are combined."""
        used = (np.arange(len(self.found)) != without)[:, None]
        main = tested(sum_deviates(self.main_z, self.weights * used))
        components = {name: tested(sum_deviates(z, self._weights(name) * used)) for name, z in self.z.items()}
        findings = replace(untested(OK, self.size), main=main, components=components)
        if not (ok := (self.ok & used).any(axis=0)).any():
            return judged(findings)
        if self.borrows:
            return gather([(ok, self.method.conclude(findings.select(ok)))], self.size)
        deviates = [z for part in (main, *components.values()) if (z := part.z) is not None]
        shift = np.nansum(deviates, axis=0) / np.sqrt(len(deviates))
        direction = find_direction(shift, shift, deviates) if self.z or self.tests_effect else None
        return judged(replace(findings, pvalue=self._pvalue(findings, used), direction=direction))

    def _pvalue(self, findings: Findings, used: np.ndarray) -> Floats:
        if self.tests_effect and findings.main is not None:
            return findings.main.pvalue
        if self.z:  # presence has half the weight
            weights = [1 if name == PRESENCE else 1 / max(len(self.z) - 1, 1) for name in self.z]
            pvalues = np.column_stack([part.pvalue for part in findings.components.values()])
            return np.maximum(truncated_cauchy(pvalues, np.array(weights)), SMALLEST)
        counted = self.ok & used  # without directions, Fisher's combination
        total = -2 * np.log(np.where(counted, np.maximum(self.pvalues, SMALLEST), 1)).sum(axis=0)
        return np.where(
            counted.any(axis=0), np.maximum(chdtrc(2 * counted.sum(axis=0), total), SMALLEST), np.nan
        )

    def _effects(self, estimates: Sequence[Estimate | None]) -> tuple[Floats, Floats]:
        return _stack(estimates, "effect", self.size), _stack(estimates, "se", self.size)

    def conclude(self) -> tuple[Findings, Columns]:
        findings, bounds = self.test(), np.nan_to_num(_stack(self.found, "bound", self.size))  # type: ignore[arg-type]
        assert findings.main is not None
        effects, errors = self._effects(self.mains)
        main, bound = pool_effects(findings.main, effects, errors, self.weights, bounds)
        components = dict(findings.components)
        for name, parts in self.components.items():
            if any(part is not None and part.effect is not None for part in parts):
                components[name], _ = pool_effects(
                    components[name], *self._effects(parts), self._weights(name)
                )
        i2, pvalue = heterogeneity(main, effects, errors, self.main_z, bounds)
        across = {"n_cohorts": self.ok.sum(axis=0), "i2": i2, "heterogeneity_pvalue": pvalue}
        status = np.where(np.isnan(findings.pvalue), _reason(self.found), OK).astype(object)
        return replace(findings, status=status, main=main, bound=bound, components=components), across


def _reason(found: Sequence[Findings]) -> np.ndarray:
    """Why no cohort tested a taxon: the status in the first that has it."""
    statuses = np.array([findings.status for findings in found])
    first = ((statuses != ABSENT) & (statuses != OK)).argmax(axis=0)
    return statuses[first, np.arange(len(first))]


def _worst(pvalue: Floats, left_out: Floats) -> Columns:
    """Without the only cohort that has a taxon, there is no evidence."""
    worst = np.nan_to_num(left_out, nan=1.0).max(axis=0)
    return {"worst_leave_one_out_pvalue": np.where(np.isnan(pvalue), np.nan, worst)}


def meta_analyse(
    cohorts: Sequence[Cohort], summary: DesignSummary
) -> tuple[dict[str | None, Findings], dict[str | None, Columns], DesignSummary]:
    """The findings for each contrast and the whole variable, how the cohorts agree, and what was done."""
    contrasts, across, left_out = dict[str, Findings](), dict[str | None, Columns](), []
    with np.errstate(all="ignore"):
        for key in cohorts[0].contrasts:
            able = [k for k, cohort in enumerate(cohorts) if cohort.contrasts[key].design.obstacle is None]
            if not able:
                contrasts[key] = cohorts[0].findings[key]
                continue
            pool = _Pool([cohorts[k] for k in able], key)
            contrasts[key], across[key] = pool.conclude()
            left_out.append(np.tile(contrasts[key].pvalue, (len(cohorts), 1)))
            left_out[-1][able] = [pool.test(without).pvalue for without in range(len(able))]
            across[key] |= _worst(contrasts[key].pvalue, left_out[-1][able])
        pooled = list(contrasts.values())
        overall = pooled[0] if len(pooled) == 1 else any_difference(pooled, contrasts)
        agreement = {
            name: np.column_stack([own[name] for own in across.values()])
            for name in across[next(iter(across))]
        }
        across[None] = {
            "n_cohorts": agreement["n_cohorts"].max(axis=1),
            "i2": np.fmax.reduce(agreement["i2"], axis=1),
            "heterogeneity_pvalue": simes(agreement["heterogeneity_pvalue"]),
            **_worst(overall.pvalue, np.array([simes(own) for own in np.stack(left_out, axis=2)])),
        }
    return (
        dict([(None, overall), *contrasts.items()]),
        across,
        _with_account(summary, cohorts),
    )


def _with_account(summary: DesignSummary, cohorts: Sequence[Cohort]) -> DesignSummary:
    accounts = [cohort.summary for cohort in cohorts]
    methods = [next(c.method for c in cohort.comparisons if c.design.obstacle is None) for cohort in cohorts]

    def sentences(texts: list[str]) -> str:
        parts = (part for text in texts for part in text.removesuffix(".").split(". ") if part)
        return " ".join(f"{part}." for part in dict.fromkeys(parts))

    note = (
        f"Each of {len(cohorts)} cohorts ({', '.join(cohort.name for cohort in cohorts)}) was analysed "
        "alone. Their signed deviates were summed with weights from their size and each taxon's prevalence "
        "(Stouffer's method), their effects were pooled as one common effect, and heterogeneity was tested "
        "by Cochran's Q."
    )
    smallest = 2 * np.prod([account.smallest_pvalue / 2 for account in accounts])
    return replace(
        summary,
        method=accounts[0].method,
        normalization=accounts[0].normalization,
        abundance=" and ".join(dict.fromkeys(account.abundance for account in accounts)),
        # As for one taxon: a small cohort's tests across taxa are not pooled.
        inference=sentences([method.describe_inference(1) for method in methods]),
        depth=sentences([account.depth for account in accounts]),
        notes=[*summary.notes, note],
        smallest_pvalue=float(smallest),
    )
