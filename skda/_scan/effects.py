"""The effects of chosen pairs, which are those that a test of the one variable gives."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skda._arrays import Bools, Floats, Ints
from skda._design.design import Design
from skda._inference.intervals import INTERVAL_COLUMNS
from skda._messages import listed
from skda._methods.omnibus.method import PRIOR, Omnibus
from skda._methods.scores.rank import RANK
from skda._multi.tabulate import findings_columns
from skda._route.direction import is_convincing_alone
from skda._route.findings import OK, Findings
from skda._route.run import progress_bar
from skda._scan.checks import VariableChecks, checksums
from skda._scan.study import Scan

COLUMNS = ["direction", *INTERVAL_COLUMNS, "effect_pvalue", "mean_effect", "effect_status"]
_WORDS = ("direction", "effect_status")


class _PairByPair(Omnibus):
    """The omnibus test of some of `n_taxa`. It borrows nothing between taxa, so any may be fitted alone."""

    def __init__(self, design: Design, n_taxa: int) -> None:
        super().__init__(design, PRIOR)
        self.n_taxa = n_taxa

    def _may_be_only_spread(self, findings: Findings, z: Mapping[str, Floats], spread_leads: Bools) -> Bools:
        inflation = 1.0 if findings.rank_inflation is None else findings.rank_inflation
        return spread_leads & ~is_convincing_alone(z[RANK] / inflation, self.n_taxa)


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
    with np.errstate(all="ignore"):
        return scan.single_fit(values, chosen, partial(_PairByPair, n_taxa=len(scan.tested)), effects=True)
