"""Seeing how p-values behave on one's own data when there is nothing to find."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, ndtr
from sklearn.base import clone

from skda._arrays import Ints
from skda._design.model.arguments import per_sample
from skda._design.model.study import Study
from skda._design.model.unnamed import trusting_the_metadata
from skda._inputs.metadata.times import read_times
from skda._messages import held_warnings
from skda._methods.parameters import check_number
from skda._multi.correction import variable_tests
from skda._multi.dataset import Dataset, counted_once, read_dataset, subsets_of
from skda._multi.plan import settled
from skda._multi.reshuffler import Reshuffler
from skda._multi.studies import make_studies
from skda._multi.tester import MultiTaxonTester

_LEVELS = (0.05, 0.01, 0.001)
_MOST_DRAWS = 20
#: An excess of small p-values counts from so many standard errors.
_STANDARD_ERRORS = 3


@dataclass(frozen=True, repr=False)
class CalibrationReport:
    """How an analysis behaved with its variable reshuffled. It prints as text.

    Attributes
    ----------
    pvalues : DataFrame
        A row per reshuffle, and a column per taxon or, if there are several, per variable, rank and taxon.
    discoveries : Series
        The number of significant taxa, all of them false, in each reshuffle.
    scheme : str
        How the variable was reshuffled.
    community : DataFrame
        The community test's p-values: a row per reshuffle, and a column per variable, rank and subset.
    """

    pvalues: pd.DataFrame
    discoveries: pd.Series
    scheme: str
    community: pd.DataFrame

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
        """Whether any ratio is over 1 by three standard errors, or the community test errs as clearly."""
        return self._taxa_are_inflated() or self._community_is_inflated()

    def _taxa_are_inflated(self) -> bool:
        rates = self.rates
        return bool((rates["ratio"] - _STANDARD_ERRORS * rates["se"] > 1).any())

    def _community_is_inflated(self) -> bool:
        """A binomial test of each column, with Bonferroni's correction."""
        rejections = (self.community <= _LEVELS[0]).sum()
        tails = bdtrc(rejections - 1, self.community.count(), _LEVELS[0])
        return bool((tails * len(tails) < ndtr(-_STANDARD_ERRORS)).any())

    def _describe_community(self) -> str:
        tests = self.community.count().sum()
        if not tests:
            return ""
        rejections = (self.community <= _LEVELS[0]).sum().sum()
        verdict = "That is too often." if self._community_is_inflated() else "That is within chance."
        return f"\nThe community test had p <= {_LEVELS[0]} in {rejections} of {tests}. {verdict}"

    def __repr__(self) -> str:
        verdict = "No excess of small p-values was seen."
        if self._taxa_are_inflated():
            verdict = "Small p-values are too common."
        return (
            f"{len(self.pvalues)} reshuffles of {self.scheme}. A ratio of 1 is right, and less is cautious.\n"
            f"{self.rates.to_string(float_format='{:.3g}'.format)}\n"
            f"{(self.discoveries > 0).sum()} of them gave a false discovery. {verdict}"
            f"{self._describe_community()}"
        )


def _reshufflers(settings: Any, whole: Dataset, time: Any) -> Iterator[tuple[Study, Ints, Reshuffler]]:
    """One for each variable in each subset, with the positions of that subset's samples."""
    for dataset in subsets_of(whole, settings.by):
        try:
            studies, _ = make_studies(settings, next(counted_once(dataset)))
        except ValueError:  # the fit left this subset out
            continue
        rows = whole.frame.index.get_indexer(dataset.frame.index)
        for study in studies:
            yield study, rows, Reshuffler(study, None if time is None else time[rows])


class _Rerun(NamedTuple):
    #: Of each variable, rank and taxon.
    pvalues: pd.Series
    #: When all are corrected together.
    discoveries: int
    community: pd.Series


def _pvalues(tester: MultiTaxonTester) -> _Rerun:
    analyses = [analysis for analysis in tester.results_.analyses if not analysis.cohort]
    pvalues, significant = variable_tests(tester.results_, analyses)
    index = analyses[0].taxa.index
    if len(analyses) > 1:
        rows = [
            (each.subset, each.variable, each.rank, taxon) for each in analyses for taxon in each.taxa.index
        ]
        index = pd.MultiIndex.from_tuples(rows, names=["subset", "variable", "rank", "taxon"])
        index = index if tester.by else index.droplevel("subset")
    community = pd.Series(
        {(each.subset, each.variable, each.rank): each.community[None][0] for each in analyses}
    )
    community = community.rename_axis(["subset", "variable", "rank"])
    return _Rerun(pd.Series(pvalues, index), int(significant.sum()), community)


def _refit(tester: MultiTaxonTester, X: Any, draw: Callable[[], pd.DataFrame]) -> _Rerun:
    """In a small study, a reshuffle can land on a covariate or leave a level one subject: draw again."""
    for _ in range(_MOST_DRAWS - 1):
        with suppress(ValueError):
            return _pvalues(tester.fit(X, metadata=draw()))
    return _pvalues(tester.fit(X, metadata=draw()))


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
    keeps its pattern over visits; a course that changes is also reversed half the time. A time
    series is shifted in a circle, so that the variable keeps its drift. With `coordinates`, the
    values are laid out along a random map that is as smooth as their own. For an interaction, the
    column that changes within the fewest subjects is reshuffled, and a time to event moves with its
    event. Swaps stay within strata, cohorts and subsets, and are of the unit of inference. Several
    variables are each reshuffled.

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
        The column that orders each subject's visits or, without subjects, all samples as one series.
        By default the tester's; without that, visits are in the order of the rows.
    n_permutations : int, default 50
        The number of reruns.
    random_state : int or Generator, default 0
        Seeds the reshuffles.

    Returns
    -------
    CalibrationReport
        The p-values, and how often they fall under 0.05, 0.01 and 0.001, and the same check of the
        community test.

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
    trial = clone(tester).set_params(progress=False).fit(X, y, metadata=metadata)
    # The fit above has given the warnings once, and has looked for unnamed structure.
    with held_warnings(), trusting_the_metadata():
        settings = settled(trial)
        dataset = read_dataset(settings, X, y, metadata)
        times = per_sample(tester.time if time is None else time, dataset.frame, "time")
        positions = None if times is None else read_times(times, strict=time is not None).positions
        found = list(_reshufflers(settings, dataset, positions))
        trial.set_params(variable=list(dict.fromkeys(study.model.text for study, _, _ in found)))
        rng = np.random.default_rng(random_state)

        def draw() -> pd.DataFrame:
            sources: dict[str, Ints] = {}
            for _, rows, reshuffler in found:
                source = rows[reshuffler.draw(rng)]
                for name in reshuffler.columns:
                    sources.setdefault(name, np.arange(len(dataset.frame)))[rows] = source
            return dataset.frame.assign(
                **{name: dataset.frame[name].array[sources[name]] for name in sources}
            )

        reruns = [_refit(trial, X, draw) for _ in range(n_permutations)]
    pvalues, discoveries, community = zip(*reruns, strict=True)
    schemes = list(dict.fromkeys(reshuffler.scheme for _, _, reshuffler in found))
    scheme = ", ".join(schemes[:5])
    if len(schemes) > 5:
        scheme += f" and {len(schemes) - 5} more variables"
    if tester.by:
        scheme += f", in each {tester.by}"
    return CalibrationReport(pd.DataFrame(pvalues), pd.Series(discoveries), scheme, pd.DataFrame(community))
