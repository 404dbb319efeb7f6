"""The route through a scan: check the variables, then test those of each kind in blocks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from skda._arrays import Floats, Ints
from skda._design.depth import DepthPlan, plan_common_depth
from skda._inference.combine import z_score
from skda._inference.screen import Screen, screen_for
from skda._methods.omnibus.method import Omnibus
from skda._route.findings import FAILED, OK, TOO_FEW
from skda._route.retry import retry_singly
from skda._route.run import progress_bar
from skda._scan.checks import (
    TESTED_SINGLY,
    Kind,
    VariableChecks,
    check_variables,
    depth_quantiles_for,
    following_depth,
)
from skda._scan.null_fits import NullFits, fit_nulls, null_models, positive_weights, signs_of, test_block
from skda._scan.pairs import AllPairs, KeptPairs, SmallPairs
from skda._scan.study import Scan

UNREADABLE = "neither numbers nor two levels"
#: A block holds about this many values, and this many pairs. Its size depends on nothing but the tables'.
_BLOCK_CELLS = 2**20
_BLOCK_PAIRS = 2**18
_FEWEST_IN_BLOCK = 32
_MOST_IN_BLOCK = 192
#: The checks make many passes over their blocks, which should stay in the processor's cache.
_CHECKED_CELLS = 2**17


@dataclass(frozen=True)
class Outcome:
    pairs: KeptPairs
    checks: VariableChecks
    #: For each variable, the quantile of depth to which the samples were subsampled: 1 if they were not.
    depth_quantiles: Floats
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
    #: Gives a block's p-values and z-scores.
    test: Callable[[Floats], tuple[Floats, Floats]]
    block_size: int

    def test_with_retry(self, values: Floats) -> tuple[Floats, Floats, list[str]]:
        """A variable that raises an error has NaN, and its message is returned."""
        results, errors = retry_singly(lambda rows: self.test(values[rows]), np.arange(len(values)))
        pvalues, zscores = np.full((2, len(values), len(self.taxa)), np.nan)
        for rows, result in results:
            pvalues[rows], zscores[rows] = result
        return pvalues, zscores, list(errors.values())


@np.errstate(all="ignore")  # what cannot be computed comes out as NaN
def run_scan(scan: Scan, settings: Any) -> Outcome:
    checks = _check_variables(scan, settings)
    quantiles = _depth_quantiles(scan, checks, settings.n_jobs)
    plans = {each: plan_common_depth(scan.with_forms, each) for each in np.unique(quantiles).tolist()}

    n_taxa = len(scan.taxa)
    limit = settings.max_pvalue
    pairs = AllPairs(len(scan.variables), n_taxa) if limit is None else SmallPairs(n_taxa, limit)
    tests_per_taxon = np.zeros(n_taxa, np.int64)
    errors: list[str] = []
    with progress_bar(settings.progress, int((checks.status == OK).sum()), "variables", "Testing") as bar:
        for group in _groups(scan, checks, quantiles, plans, settings.estimator.weights):
            blocks = scan.map_blocks(
                group.test_with_retry, group.variables, group.block_size, settings.n_jobs
            )
            for columns, (pvalues, zscores, of_block) in blocks:
                pairs.add(columns, group.taxa, pvalues, zscores)
                tested = ~np.isnan(pvalues)
                tests_per_taxon[group.taxa] += tested.sum(axis=0)
                checks.status[columns[~tested.any(axis=1)]] = FAILED
                errors += of_block
                bar.update(len(columns))
    corrected = pairs.corrected(settings.correction, settings.alpha, scan.taxa["prevalence"].to_numpy())
    return Outcome(corrected, checks, quantiles, plans, tests_per_taxon, errors)


def _check_variables(scan: Scan, settings: Any) -> VariableChecks:
    everything = np.arange(len(scan.variables))
    size = max(_CHECKED_CELLS // len(scan.design.rows), 1)
    check = partial(check_variables, scan.with_forms)
    pieces = []
    with progress_bar(settings.progress, len(everything), "variables", "Reading") as bar:
        for columns, piece in scan.map_blocks(check, everything, size, settings.n_jobs):
            pieces.append(piece)
            bar.update(len(columns))
    arrays = (np.concatenate([getattr(p, field.name) for p in pieces]) for field in fields(VariableChecks))
    checks = VariableChecks(*arrays)
    checks.status[list(scan.variables.unreadable)] = UNREADABLE
    return checks


def _depth_quantiles(scan: Scan, checks: VariableChecks, n_jobs: int | None) -> Floats:
    quantiles = np.ones(len(checks.status))
    following = np.flatnonzero(following_depth(checks.imbalance))
    choose = partial(depth_quantiles_for, scan.with_forms)
    for columns, piece in scan.map_blocks(choose, following, _block_size(scan), n_jobs):
        quantiles[columns] = piece
    return quantiles


def _block_size(scan: Scan) -> int:
    most = min(_BLOCK_CELLS // len(scan.design.rows), _BLOCK_PAIRS // len(scan.tested))
    return int(np.clip(most, _FEWEST_IN_BLOCK, _MOST_IN_BLOCK))


def _groups(
    scan: Scan,
    checks: VariableChecks,
    quantiles: Floats,
    plans: Mapping[float, DepthPlan],
    weights: Mapping[str, float] | None,
) -> Iterator[_Group]:
    """Variables that share their null fits follow one another, so that few fits are in memory."""
    testable = checks.status == OK
    series = np.flatnonzero(testable & np.isin(checks.kind, TESTED_SINGLY))
    yield _Group(series, scan.tested, partial(_test_series, scan, weights), block_size=1)
    for quantile, kinds in product(plans, [(Kind.NUMBER, Kind.LABEL), (Kind.WITHIN,)]):
        sharing = testable & (quantiles == quantile) & np.isin(checks.kind, kinds)
        if not sharing.any():
            continue
        fits = fit_nulls(plans[quantile], scan.values, Kind.WITHIN in kinds, weights)
        if fits is None:
            checks.status[sharing] = TOO_FEW
            continue
        for informative_size in (False, True):
            alike = sharing & (checks.informative_size == informative_size)
            by_kind = {kind: np.flatnonzero(alike & (checks.kind == kind)) for kind in kinds}
            yield from _sharing_screens(
                scan, {kind: each for kind, each in by_kind.items() if len(each)}, fits
            )


def _sharing_screens(scan: Scan, by_kind: Mapping[Kind, Ints], fits: NullFits) -> Iterator[_Group]:
    """The scores are prepared for the first variable's null model, which is like that of the others."""
    screens: list[Screen] = []
    for kind, variables in by_kind.items():
        if not screens:
            _, first = next(scan.variables.blocks(variables[:1], scan.design.rows, 1))
            ((_, null),) = null_models(fits.design, first, kind)
            screens = [screen_for(null, scores) for scores in fits.scores]
        test = partial(test_block, fits, screens, kind=kind)
        yield _Group(variables, scan.tested[fits.taxa], test, _block_size(scan))


def _test_series(scan: Scan, weights: Mapping[str, float] | None, values: Floats) -> tuple[Floats, Floats]:
    """The null model of a series depends on how the variable itself drifts, so it takes no blocks."""
    method = partial(Omnibus, weights=weights)
    findings = scan.single_fit(values[0], np.arange(len(scan.tested)), method, effects=False)
    zscores = z_score(findings.pvalue)
    if findings.components:
        used = positive_weights(weights)
        zscores *= signs_of(np.array([findings.components[name].z for name in used]).T, used)
    return findings.pvalue[None], zscores[None]
