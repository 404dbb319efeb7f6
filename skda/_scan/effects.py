"""The effects of chosen pairs, which are those that a test of the one variable gives."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skda._arrays import Floats, Ints
from skda._inference.intervals import INTERVAL_COLUMNS
from skda._messages import listed
from skda._methods.omnibus.method import PRIOR
from skda._methods.omnibus.spread import SPREAD
from skda._methods.scores.rank import RANK
from skda._multi.tabulate import findings_columns
from skda._route.findings import OK, Findings
from skda._route.run import progress_bar
from skda._scan.checks import VariableChecks, checksums
from skda._scan.pairs import benjamini_hochberg
from skda._scan.study import Scan

COLUMNS = ["direction", *INTERVAL_COLUMNS, "effect_pvalue", "mean_effect", "effect_status"]
#: The level of both tests by which the omnibus test decides whether a change in spread leaves a direction.
_LEVEL = 0.05
_WORDS = ("direction", "effect_status")


def estimate_pairs(
    scan: Scan, checks: VariableChecks, variables: Ints, taxa: Ints, settings: Any
) -> pd.DataFrame:
    """A row for each pair of positions in the two tables."""
    pairs_of: dict[int, list[int]] = {}
    for pair in np.flatnonzero((checks.status[variables] == OK) & np.isin(taxa, scan.tested)).tolist():
        pairs_of.setdefault(int(variables[pair]), []).append(pair)
    columns = np.array(sorted(pairs_of), np.int64)
    tasks = (
        delayed(_estimate)(scan, column, values, checks.checksum[column], taxa[pairs_of[column]])
        for (column,), (values,) in scan.variables.blocks(columns, scan.design.rows, 1)
    )
    results = Parallel(settings.n_jobs, require="sharedmem", return_as="generator")(tasks)
    table = {name: np.full(len(taxa), np.nan, object if name in _WORDS else float) for name in COLUMNS}
    table["effect_status"][:] = "not tested"
    with progress_bar(settings.progress, len(columns), "variables", "Effects") as bar:
        for findings, column in zip(results, columns, strict=True):
            estimates = findings_columns(findings)
            for name in estimates.keys() & table.keys():
                table[name][pairs_of[column]] = estimates[name]
            bar.update()
    return pd.DataFrame(table)


def _estimate(scan: Scan, column: int, values: Floats, checksum: float, taxa: Ints) -> Findings:
    name = scan.variables.names[column]
    if not np.isclose(checksums(values[None], scan.design)[0], checksum, rtol=1e-9, atol=0):
        raise ValueError(
            f"The variable {listed([name])} has changed since the scan was fitted. Fit it again."
        )
    chosen = np.searchsorted(scan.tested, taxa)
    # Fixed weights borrow nothing from other taxa, so the chosen ones can mostly be fitted alone.
    with np.errstate(all="ignore"):
        findings = scan.single_fit(values, chosen, PRIOR, effects=True)
        if _direction_needs_all_taxa(findings, len(scan.tested)):
            of_all = scan.single_fit(values, np.arange(len(scan.tested)), PRIOR, effects=True)
            findings = of_all.select(chosen)
    return findings


def _direction_needs_all_taxa(findings: Findings, n_taxa: int) -> bool:
    """A taxon whose spread changes has a direction only if its shift is a discovery among all taxa.

    A shift that is one even if all other taxa have p-values of 1 is one whatever they do.
    """
    if not findings.components:
        return False
    spread_changes = findings.components[SPREAD].pvalue <= _LEVEL
    shift = findings.components[RANK].pvalue
    is_borderline = (benjamini_hochberg(shift, n_taxa) > _LEVEL) & (shift <= _LEVEL)
    return bool((spread_changes & is_borderline).any())
