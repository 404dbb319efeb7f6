"""Seeing how p-values behave on one's own data when there is nothing to find."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skda._arrays import Ints
from skda._estimators.parameters import check_number
from skda._inputs.arguments import per_sample
from skda._inputs.messages import DesignWarning
from skda._inputs.table import Table
from skda._multi.tester import MultiTaxonTester

_LEVELS = (0.05, 0.01, 0.001)
_MOST_DRAWS = 20


@dataclass(frozen=True, repr=False)
class CalibrationReport:
    """How an analysis behaved with its variable reshuffled. It prints as text.

    Attributes
    ----------
    pvalues : DataFrame
        A row per reshuffle and a column per taxon.
    discoveries : Series
        The number of significant taxa, all of them false, in each reshuffle.
    scheme : str
        How the variable was reshuffled.
    """

    pvalues: pd.DataFrame
    discoveries: pd.Series
    scheme: str

    @property
    def rates(self) -> pd.DataFrame:
        """The share of p-values under each level, its ratio to the level, and that ratio's SE."""
        tested = self.pvalues.count(axis=1)
        shares = pd.DataFrame({level: (self.pvalues < level).sum(axis=1) / tested for level in _LEVELS})
        rates = {
            "share": shares.mean(),
            "ratio": shares.mean() / shares.columns,
            "se": shares.sem() / shares.columns,
        }
        return pd.DataFrame(rates).rename_axis("level")

    @property
    def inflated(self) -> bool:
        """Whether any ratio is more than three standard errors over 1."""
        rates = self.rates
        return bool((rates["ratio"] - 3 * rates["se"] > 1).any())

    def __repr__(self) -> str:
        verdict = (
            "Small p-values are too common." if self.inflated else "No excess of small p-values was seen."
        )
        return (
            f"{len(self.pvalues)} reshuffles of {self.scheme}. A ratio of 1 is right, and less is cautious.\n"
            f"{self.rates.to_string(float_format='{:.3g}'.format)}\n"
            f"{(self.discoveries > 0).sum()} of them gave a false discovery. {verdict}"
        )


class _Reshuffler:
    """Gives each subject another's values, stretched over its own visits and reversed half the time."""

    def __init__(
        self, frame: pd.DataFrame, rows: Ints, columns: Sequence[str], subject: Any, time: Any
    ) -> None:
        if (times := per_sample(time, frame, "time")) is not None:
            rows = rows[times.array[rows].argsort(kind="stable")]
        subjects = per_sample(subject, frame, "subject")
        codes = rows if subjects is None else pd.factorize(subjects.iloc[rows])[0]
        grouped = frame.iloc[rows].groupby(codes)
        changes = grouped[list(columns)].nunique().gt(1).sum()
        self.name = min(columns, key=lambda column: (changes[column], frame[column].nunique()))
        self.frame, self.changes = frame, changes[self.name] > 0
        self.visits = [rows[places] for places in grouped.indices.values()]
        unit = "subjects' courses" if self.changes else "subjects"
        self.scheme = f"{self.name} among {'samples' if len(self.visits) == len(rows) else unit}"

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        source = np.arange(len(self.frame))
        for own, k in zip(self.visits, rng.permutation(len(self.visits)), strict=True):
            donor = self.visits[k]
            course = donor[((np.arange(len(own)) + 0.5) * len(donor) / len(own)).astype(int)]
            source[own] = course[::-1] if self.changes and rng.random() < 0.5 else course
        return self.frame.assign(**{self.name: self.frame[self.name].array[source]})


def _refit(
    tester: MultiTaxonTester, X: Any, reshuffler: _Reshuffler, rng: np.random.Generator
) -> pd.DataFrame:
    """In a small study, a reshuffle can land on a covariate or leave a level one subject. It is redrawn."""
    for _ in range(_MOST_DRAWS - 1):
        with suppress(ValueError):
            return tester.fit(X, metadata=reshuffler.draw(rng)).test()
    return tester.fit(X, metadata=reshuffler.draw(rng)).test()


def check_calibration(
    tester: MultiTaxonTester,
    X: Any,
    y: Any = None,
    *,
    metadata: pd.DataFrame | None = None,
    time: str | None = None,
    n_permutations: int = 50,
    random_state: Any = 0,
) -> CalibrationReport:
    """Rerun an analysis with its variable reshuffled, so that every discovery is false.

    Independent samples swap values. Subjects swap whole courses of values, so that a variable
    keeps its pattern over visits; a course that changes is also reversed half the time. For an
    interaction, the column that changes within the fewest subjects is reshuffled.

    Parameters
    ----------
    tester : MultiTaxonTester
        The analysis. It need not be fitted, and is left as it is.
    X : AnnData, DataFrame, array or sparse matrix
        The table, as for :meth:`MultiTaxonTester.fit`.
    y : Series or array, optional
        The tested variable, unless the tester names one.
    metadata : DataFrame, optional
        A row per sample.
    time : str, optional
        The column that orders each subject's visits. By default, the order of the rows.
    n_permutations : int, default 50
        The number of reruns.
    random_state : int or Generator, default 0
        Seeds the reshuffles.

    Returns
    -------
    CalibrationReport
        The p-values, and how often they fall under 0.05, 0.01 and 0.001.

    Notes
    -----
    Reshuffling also breaks the variable's ties to covariates, so it cannot reveal a missing confounder.

    Examples
    --------
    >>> from skda import MultiTaxonTester, check_calibration, datasets
    >>> tester = MultiTaxonTester(variable="group", subject="subject")
    >>> check_calibration(tester, datasets.make_demo_study(), n_permutations=10).inflated
    False
    """
    if not isinstance(tester, MultiTaxonTester):
        raise TypeError(f"`tester` must be a MultiTaxonTester, not {type(tester).__name__}.")
    check_number("n_permutations", n_permutations, lambda k: k >= 2, "an integer of at least 2", whole=True)
    fitted = clone(tester).set_params(progress=False).fit(X, y, metadata=metadata)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DesignWarning)  # the fit above has given them once
        frame, model = fitted._read_model(Table(X, tester.layer), X, y, metadata)
        rows = np.sort(frame.index.get_indexer(fitted.log_size_.index))
        reshuffler = _Reshuffler(frame, rows, model.tested.columns, tester.subject, time)
        fitted.set_params(variable=model.variable)
        rng = np.random.default_rng(random_state)
        runs = [_refit(fitted, X, reshuffler, rng)[["pvalue", "significant"]] for _ in range(n_permutations)]
    pvalues = pd.DataFrame([run["pvalue"].to_numpy() for run in runs], columns=runs[0].index)
    discoveries = pd.Series([int(run["significant"].sum()) for run in runs])
    return CalibrationReport(pvalues, discoveries, reshuffler.scheme)
