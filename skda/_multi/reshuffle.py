"""Seeing how p-values behave on one's own data when there is nothing to find."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skda._estimators.parameters import check_number
from skda._inputs.arguments import per_sample
from skda._inputs.messages import DesignWarning
from skda._inputs.table import Table
from skda._kernels.special import Ints
from skda._multi.tester import MultiTaxonTester

_LEVELS = (0.05, 0.01, 0.001)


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
        rates = {"share": shares.mean(), "ratio": shares.mean() / _LEVELS, "se": shares.sem() / _LEVELS}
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


def _swap_courses(visits: list[Ints], rng: np.random.Generator, reverse: bool) -> Ints:
    """Give each subject another's values, stretched over its own visits and reversed half the time."""
    source = np.empty(sum(map(len, visits)), dtype=np.int64)
    for own, donor in zip(visits, rng.permutation(len(visits)), strict=True):
        course = visits[donor][((np.arange(len(own)) + 0.5) * len(visits[donor]) / len(own)).astype(int)]
        source[own] = course[::-1] if reverse and rng.random() < 0.5 else course
    return source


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
        if (times := per_sample(time, frame, "time")) is not None:
            rows = rows[np.argsort(times.to_numpy()[rows], kind="stable")]
        subject = per_sample(tester.subject, frame, "subject")
        codes = rows if subject is None else pd.factorize(subject.iloc[rows])[0]
        changes = frame.iloc[rows].groupby(codes)[list(model.tested.columns)].nunique().gt(1).sum()
        name = min(changes.index, key=lambda column: (changes[column], frame[column].nunique()))
        visits = list(pd.Series(codes).groupby(codes).indices.values())
        rng, pvalues, discoveries = np.random.default_rng(random_state), [], []
        fitted.set_params(variable=tester.variable or getattr(tester.estimator, "variable", None) or name)
        for _ in range(n_permutations):
            source = np.arange(len(frame))
            source[rows] = rows[_swap_courses(visits, rng, changes[name] > 0)]
            fitted.fit(X, metadata=frame.assign(**{name: frame[name].array[source]}))
            pvalues.append(fitted.pvalues_)
            discoveries.append(int(fitted.test()["significant"].sum()))
    unit = "samples" if len(visits) == len(rows) else "subjects' courses" if changes[name] else "subjects"
    return CalibrationReport(
        pd.DataFrame(pvalues, columns=fitted._taxa), pd.Series(discoveries), f"{name} among {unit}"
    )
