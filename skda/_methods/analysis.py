"""Running a method over every comparison of a study, whatever a taxon holds."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skda._arrays import Floats
from skda._design.comparisons import Comparison, Question
from skda._design.curves import with_curves
from skda._design.depth import DepthPlan, Thinning, plan_depth
from skda._design.design import Design
from skda._design.taxa import Taxa, covariate_rows, no_rows
from skda._inference.combine import simes
from skda._inference.intervals import Estimate
from skda._methods.direction import MIXED
from skda._methods.findings import ABSENT, CONSTANT, FAILED, OK, TOO_FEW, Findings, gather, untested
from skda._methods.method import Method


@dataclass(frozen=True)
class Account:
    """What was done, in the words of the objects that did it."""

    method: str
    inference: str
    depth: str
    notes: list[str]
    warnings: list[str]
    #: The smallest p-value that the number of labellings allows one taxon.
    smallest_pvalue: float


@dataclass(frozen=True)
class Answer:
    """For one `Question`: the test of the whole variable, and of each contrast."""

    overall: Findings
    contrasts: Mapping[str, Findings]
    account: Account

    def findings(self, level: str | None) -> Findings:
        return self.overall if level is None else self.contrasts[level]


class _Test:
    """One comparison, prepared. Only a contrast needs `effects`."""

    def __init__(
        self, comparison: Comparison, prepare: Callable[[Design], Method], calibrated: bool, effects: bool
    ) -> None:
        self.keep, self.obstacle, self.effects = comparison.keep, comparison.obstacle, effects
        self.divisor, self.plan = comparison.design.scale.divisor, DepthPlan(comparison.design)
        if self.obstacle is None:
            self.plan = plan_depth(with_curves(comparison.design)) if calibrated else self.plan
            self.method = prepare(self.plan.design)

    def shared_by(self) -> Hashable:
        """Equal for comparisons whose fits without the variable are the same."""
        design = self.plan.design
        arrays = [self.keep, self.plan.rate, design.scale.divisor, design.basis(), design.basis(design.terms)]
        return (
            self.obstacle,
            design.any_fit_will_do,
            *(None if array is None else array.tobytes() for array in arrays),
        )

    def conclude(self, findings: Findings) -> Findings:
        tested = findings.status == OK
        if not tested.any():
            return findings
        with np.errstate(all="ignore"):
            concluded = self.method.conclude(findings.select(tested))
        if tested.all():
            return concluded
        rest = Findings(findings.status, findings.pvalue, error=findings.error).select(~tested)
        return gather([(tested, concluded), (~tested, rest)], len(tested))


def _reraise_if_fatal(error: BaseException | None) -> None:
    """Lack of memory is no taxon's fault. Ctrl-C in a compiled kernel arrives as a SystemError's cause."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt | MemoryError):
            raise error from None
        error = error.__cause__


def _guarded(tests: Sequence[_Test], taxa: Taxa) -> list[Findings]:
    """After an error, taxa are tried one at a time, so that only those that raise it fail."""
    try:
        with np.errstate(all="ignore"):  # what cannot be computed comes out as NaN, with a status
            null_fit = tests[0].method.fit_null(taxa)
            return [test.method.test(taxa, null_fit, test.effects) for test in tests]
    except Exception as error:
        _reraise_if_fatal(error)
        if len(taxa) == 1:
            message = np.array([f"{type(error).__name__}: {error}"], object)
            return [replace(untested(FAILED, 1), error=message)] * len(tests)
    singles = [_guarded(tests, taxa.select(slice(k, k + 1))) for k in range(len(taxa))]
    places = np.arange(len(taxa))[:, None]
    return [gather(zip(places, found, strict=True), len(taxa)) for found in zip(*singles, strict=True)]


def _run(tests: Sequence[_Test], values: Floats, measurements: Floats | None) -> list[Findings]:
    """Comparisons that share their samples and null fits."""
    first, size = tests[0], len(values)
    if first.obstacle is not None:
        return [untested(first.obstacle, size)] * len(tests)
    if first.keep is not None:
        values = values.compress(first.keep, axis=1)
        measurements = None if measurements is None else measurements.compress(first.keep, axis=2)
    shares = values / first.divisor
    top = shares.max(axis=1)
    constant = (shares.min(axis=1) > top * (1 - 1e-9)) | (values.min(axis=1) == values.max(axis=1))
    own = no_rows(values) if measurements is None else covariate_rows(measurements)
    taxa = Taxa(first.plan.apply(values), first.plan.design.scale.divisor, own)
    testable = taxa.reads.any(axis=1) & ~constant
    if testable.all():
        return _guarded(tests, taxa)
    reasons = ((TOO_FEW, ~testable), (CONSTANT, constant), (ABSENT, top == 0))
    rest = [(where, untested(status, 1)) for status, where in reasons]
    if not testable.any():
        return [gather(rest, size)] * len(tests)
    return [gather([(testable, found), *rest], size) for found in _guarded(tests, taxa.select(testable))]


class Analysis:
    """Answers `questions` about the same samples. Null fits are shared wherever they are the same.

    Workers call it on chunks of taxa, and `conclude` gets what they returned, gathered over the table.
    """

    def __init__(
        self, questions: Sequence[Question], prepare: Callable[[Design], Method], calibrated: bool
    ) -> None:
        self.questions = [(list(question.contrasts), len(question.directions)) for question in questions]
        self.tests = [
            _Test(comparison, prepare, calibrated, effects)
            for question in questions
            for comparisons, effects in ((question.contrasts.values(), True), (question.directions, False))
            for comparison in comparisons
        ]
        groups: dict[Hashable, list[int]] = {}
        for k, test in enumerate(self.tests):
            groups.setdefault(test.shared_by(), []).append(k)
        self.groups = list(groups.values())

    def __call__(self, values: Floats, measurements: Floats | None = None) -> list[Findings]:
        """`values` are reads, taxa × samples. `measurements` (taxa × kinds × samples) adjust each taxon."""
        found: dict[int, Findings] = {}
        for group in self.groups:
            found.update(zip(group, _run([self.tests[k] for k in group], values, measurements), strict=True))
        return [found[k] for k in range(len(self.tests))]

    def conclude(self, findings: Sequence[Findings]) -> list[Answer]:
        answers, start = [], 0
        for levels, n_directions in self.questions:
            places = range(start, start := start + len(levels) + n_directions)
            found = [self.tests[k].conclude(findings[k]) for k in places]
            contrasts = dict(zip(levels, found, strict=False))
            overall = any_difference(found[len(levels) :], contrasts) if n_directions else found[0]
            n_taxa = int((overall.status == OK).sum())
            answers.append(Answer(overall, contrasts, _account([self.tests[k] for k in places], n_taxa)))
        return answers


def any_difference(directions: list[Findings], contrasts: Mapping[str, Findings]) -> Findings:
    size = len(directions[0].pvalue)
    places = np.arange(size * len(directions)).reshape(-1, size)
    stacked = gather(zip(places, directions, strict=True), places.size)
    # Where no level was tested, the reason given must not depend on their order.
    reasons = pd.factorize(stacked.status, sort=True)[0]
    order = np.where(np.isnan(stacked.pvalue), 2.0 + reasons, stacked.pvalue)
    strongest = stacked.select(order[places].argmin(axis=0) * size + places[0])
    with np.errstate(all="ignore"):
        pvalue = simes(stacked.pvalue[places.T])
        components = {
            name: Estimate(simes(found.pvalue[places.T])) for name, found in stacked.components.items()
        }
    effects = {
        level: found.main.effect
        for level, found in contrasts.items()
        if found.main and found.main.effect is not None
    }
    return Findings(
        strongest.status,
        pvalue,
        components=components,
        direction=_common_direction(list(contrasts.values()), strongest.status == OK),
        driver=strongest.driver,
        error=strongest.error,
        level_effects=effects,
    )


def _common_direction(contrasts: list[Findings], tested: np.ndarray) -> np.ndarray | None:
    """Against the reference: that of the significant contrasts if they agree, or else of the strongest."""
    known = [found for found in contrasts if found.direction is not None]
    if not known:
        return None
    pvalues = np.nan_to_num([found.pvalue for found in known], nan=2.0)
    directions = np.array([found.direction for found in known])
    lead = directions[pvalues.argmin(axis=0), np.arange(len(tested))]
    disputed = ((pvalues < 0.05) & (directions != lead)).any(axis=0)
    return np.where(tested, np.where(disputed, MIXED, lead), np.nan)


def _account(tests: Sequence[_Test], n_taxa: int) -> Account:
    run = [test for test in tests if test.obstacle is None]
    plans = [test.plan for test in run]
    whole = [test for test in run if not test.effects] or run  # those behind the variable's own p-value
    tied = [plan for plan in plans if plan.thinning in (Thinning.FOR_DEPTH, Thinning.FOR_FAR_DEPTH)]
    curved = dict.fromkeys(name for plan in plans for name in plan.design.curves)
    labellings = max(
        (t.method.null.log_labellings if t.method.null else math.inf for t in whole), default=0.0
    )
    return Account(
        method=run[0].method.describe(n_taxa) if run else "",
        inference=" ".join(
            [
                *(test.method.describe_inference(n_taxa) for test in whole[:1]),
                *(f"The covariate {name} was fitted as a curve." for name in curved),
            ]
        ),
        depth=" ".join(dict.fromkeys(sentence for plan in plans for sentence in plan.describe())),
        notes=[plan.describe_thinning() for plan in tied[:1]],
        warnings=[plan.describe_thinning() for plan in tied if plan.thinning is Thinning.FOR_FAR_DEPTH][:1],
        smallest_pvalue=min(1.0, 2 * math.exp(-labellings)),
    )
