"""The route through a scan: survey the variables, then test those of each kind in blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from skda._arrays import Floats, Ints
from skda._design.depth import DepthPlan, plan_common_depth
from skda._inference.combine import z_score
from skda._inference.screen import screen_for
from skda._methods.omnibus.method import PRIOR
from skda._route.findings import FAILED, OK, TOO_FEW
from skda._route.retry import _reraise_if_fatal as reraise_if_fatal
from skda._route.run import PROGRESS_DELAY
from skda._scan.null_fits import NullFits, fit_nulls, null_models, signs_of, test_block
from skda._scan.pairs import AllPairs, KeptPairs, SmallPairs
from skda._scan.study import Scan
from skda._scan.survey import Kind, Survey, ceilings_for, following_depth, survey

UNREADABLE = "neither numbers nor two levels"
#: A block holds about this many values, and this many pairs. Its size depends on nothing but the tables'.
_BLOCK_CELLS = 2**20
_BLOCK_PAIRS = 2**18
_FEWEST_IN_BLOCK = 32
_MOST_IN_BLOCK = 192
#: The survey makes many passes over its blocks, which should stay in the processor's cache.
_SURVEYED_CELLS = 2**17
#: Gives a block's p-values and z-scores.
Test = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Outcome:
    pairs: KeptPairs
    survey: Survey
    #: For each variable, the quantile of depth to which the samples were thinned: 1 if they were not.
    ceilings: Floats
    plans: dict[float, DepthPlan]
    #: How many variables each taxon was tested against.
    tests_per_taxon: Ints
    #: What made any variables fail.
    errors: list[str]


@dataclass(frozen=True)
class _Group:
    """Variables that have one test, and the taxa that it covers, by their positions."""

    variables: Ints
    taxa: Ints
    test: Test
    block_size: int


def progress_bar(progress: bool | str, total: int, doing: str) -> tqdm:
    delay = PROGRESS_DELAY if progress == "auto" else 0.0
    return tqdm(desc=doing, total=total, unit=" variables", delay=delay, disable=not progress, leave=False)


class _Run:
    def __init__(self, scan: Scan, settings: Any) -> None:
        self.scan = scan
        self.settings = settings
        self.weights = settings.estimator.weights
        most = min(_BLOCK_CELLS // len(scan.design.rows), _BLOCK_PAIRS // max(len(scan.tested), 1))
        self.size = int(np.clip(most, _FEWEST_IN_BLOCK, _MOST_IN_BLOCK))

    def each_block(
        self, work: Callable[[Floats], Any], columns: Ints, size: int = 0
    ) -> Iterator[tuple[Ints, Any]]:
        """What `work` gives for each block of `columns`, in their order. Few are in memory at a time."""
        blocks = self.scan.variables.blocks(columns, self.scan.design.rows, size or self.size)
        tasks = (delayed(_quietly)(work, *block) for block in blocks)
        yield from Parallel(self.settings.n_jobs, require="sharedmem", return_as="generator", batch_size=1)(
            tasks
        )

    def survey(self) -> Survey:
        variables = self.scan.variables
        pieces = []
        size = max(_SURVEYED_CELLS // len(self.scan.design.rows), 1)
        with progress_bar(self.settings.progress, len(variables), "Reading") as bar:
            for columns, piece in self.each_block(
                partial(survey, self.scan.with_forms), np.arange(len(variables)), size
            ):
                pieces.append(piece)
                bar.update(len(columns))
        found = Survey(
            *(np.concatenate([getattr(p, field.name) for p in pieces]) for field in fields(Survey))
        )
        found.status[list(variables.unreadable)] = UNREADABLE
        return found

    def ceilings(self, found: Survey) -> Floats:
        ceilings = np.ones(len(found.status))
        following = np.flatnonzero(following_depth(found.imbalance))
        for columns, piece in self.each_block(partial(ceilings_for, self.scan.with_forms), following):
            ceilings[columns] = piece
        return ceilings

    def groups(self, found: Survey, ceilings: Floats, plans: dict[float, DepthPlan]) -> Iterator[_Group]:
        """Variables that share their null fits follow one another, so that few fits are in memory."""
        tested = found.status == OK
        series = np.flatnonzero(tested & (found.kind == Kind.SERIES))
        yield _Group(series, self.scan.tested, self.test_series, block_size=1)
        for ceiling, kinds in product(plans, [(Kind.NUMBER, Kind.LABEL), (Kind.WITHIN,)]):
            sharing = tested & (ceilings == ceiling) & np.isin(found.kind, kinds)
            if not sharing.any():
                continue
            fits = fit_nulls(plans[ceiling], self.scan.values, Kind.WITHIN in kinds, self.weights)
            if fits is None:
                found.status[sharing] = TOO_FEW
                continue
            for kind, informative_size in product(kinds, [False, True]):
                alike = sharing & (found.kind == kind) & (found.informative_size == informative_size)
                if alike.any():
                    yield self.group(np.flatnonzero(alike), kind, fits)

    def group(self, variables: Ints, kind: Kind, fits: NullFits) -> _Group:
        _, first = next(self.scan.variables.blocks(variables[:1], self.scan.design.rows, 1))
        ((_, null),) = null_models(fits.design, first, kind)
        screens = [screen_for(null, scores) for scores in fits.scores]
        test = partial(test_block, fits, screens, kind=kind)
        return _Group(variables, self.scan.tested[fits.taxa], test, self.size)

    def test_series(self, values: Floats) -> tuple[Floats, Floats]:
        """The null model of a series depends on how the variable itself drifts, so it takes no blocks."""
        found = self.scan.single_fit(values[0], np.arange(len(self.scan.tested)), self.weights, False)
        used = {name: weight for name, weight in (self.weights or PRIOR).items() if name in found.components}
        signs = signs_of(np.array([found.components[name].z for name in used]).T, used) if used else 1.0
        return found.pvalue[None], (signs * z_score(found.pvalue))[None]


def _quietly(work: Callable[[Floats], Any], columns: Ints, values: Floats) -> tuple[Ints, Any]:
    with np.errstate(all="ignore"):  # what cannot be computed comes out as NaN
        return columns, work(values)


def _guarded(test: Test, n_taxa: int, errors: list[str], values: Floats) -> tuple[Floats, Floats]:
    """After an error, variables are tried one at a time, so that only those that raise it fail."""
    try:
        return test(values)
    except Exception as error:
        reraise_if_fatal(error)
        if len(values) == 1:
            errors.append(f"{type(error).__name__}: {error}")
            return np.full((1, n_taxa), np.nan), np.full((1, n_taxa), np.nan)
    pvalues, zscores = zip(*(_guarded(test, n_taxa, errors, row[None]) for row in values), strict=True)
    return np.vstack(pvalues), np.vstack(zscores)


def run_scan(scan: Scan, settings: Any) -> Outcome:
    run = _Run(scan, settings)
    n_taxa = len(scan.taxa)
    found = run.survey()
    ceilings = run.ceilings(found)
    plans = {ceiling: plan_common_depth(scan.with_forms, ceiling) for ceiling in np.unique(ceilings).tolist()}
    limit = settings.max_pvalue
    pairs = AllPairs(len(scan.variables), n_taxa) if limit is None else SmallPairs(n_taxa, limit)
    tests_per_taxon = np.zeros(n_taxa, np.int64)
    errors: list[str] = []
    with (
        progress_bar(settings.progress, int((found.status == OK).sum()), "Testing") as bar,
        np.errstate(all="ignore"),
    ):
        for group in run.groups(found, ceilings, plans):
            work = partial(_guarded, group.test, len(group.taxa), errors)
            for columns, (pvalues, zscores) in run.each_block(work, group.variables, group.block_size):
                pairs.add(columns, group.taxa, pvalues, zscores)
                tested = ~np.isnan(pvalues)
                tests_per_taxon[group.taxa] += tested.sum(axis=0)
                found.status[columns[~tested.any(axis=1)]] = FAILED
                bar.update(len(columns))
    corrected = pairs.corrected(settings.correction, settings.alpha, scan.taxa["prevalence"].to_numpy())
    return Outcome(corrected, found, ceilings, plans, tests_per_taxon, errors)
