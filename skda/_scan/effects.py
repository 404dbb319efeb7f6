"""The effects of chosen pairs, which are those that a test of the one variable gives."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skda._arrays import Floats, Ints
from skda._inference.intervals import INTERVAL_COLUMNS
from skda._messages import listed
from skda._methods.omnibus.method import PRIOR
from skda._multi.tabulate import findings_columns
from skda._route.findings import OK, Findings
from skda._scan.run import progress_bar
from skda._scan.study import Scan
from skda._scan.survey import Survey, checksums

COLUMNS = ["direction", *INTERVAL_COLUMNS, "effect_pvalue", "mean_effect", "effect_status"]
_WORDS = ("direction", "effect_status")


def estimate_pairs(scan: Scan, survey: Survey, variables: Ints, taxa: Ints, settings: Any) -> pd.DataFrame:
    """A row for each pair of positions in the two tables."""
    testable = np.flatnonzero((survey.status[variables] == OK) & np.isin(taxa, scan.tested))
    groups = pd.Series(testable).groupby(variables[testable]).indices
    columns = np.array(sorted(groups), np.int64)
    rows = [testable[groups[column]] for column in columns]
    tasks = (
        delayed(_estimate)(scan, column, values[0], survey.checksum[column], taxa[pairs])
        for pairs, ((column,), values) in zip(
            rows, scan.variables.blocks(columns, scan.design.rows, 1), strict=True
        )
    )
    results = Parallel(settings.n_jobs, require="sharedmem", return_as="generator")(tasks)
    table = {name: np.full(len(taxa), np.nan, object if name in _WORDS else float) for name in COLUMNS}
    table["effect_status"][:] = "not tested"
    with progress_bar(settings.progress, len(columns), "Effects") as bar:
        for findings, pairs in zip(results, rows, strict=True):
            found = findings_columns(findings)
            for name in found.keys() & table.keys():
                table[name][pairs] = found[name]
            bar.update()
    return pd.DataFrame(table)


def _estimate(scan: Scan, column: int, values: Floats, checksum: float, taxa: Ints) -> Findings:
    name = scan.variables.names[column]
    if not np.isclose(checksums(values[None], scan.design)[0], checksum, rtol=1e-9, atol=0):
        raise ValueError(
            f"The variable {listed([name])} has changed since the scan was fitted. Fit it again."
        )
    # Fixed weights borrow nothing, so a pair's result does not depend on which others were asked for.
    with np.errstate(all="ignore"):
        return scan.single_fit(values, np.searchsorted(scan.tested, taxa), PRIOR, effects=True)
