"""All that a run found, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._design.model.variables import find_variable
from skda._inputs.metadata.labels import label
from skda._inputs.table.sums import Rank
from skda._inputs.table.values import Table
from skda._messages import listed
from skda._results.analysis import Analysis
from skda._results.associations import tabulate_associations, tabulate_community
from skda._results.summary import TableSummary, summarise
from skda._results.tables import consistent_alpha, read_table, release_of


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What a :class:`MultiTaxonTester` found, with its units, its level and all that was done.

    It is the tester's ``results_``. Parameters that are set after ``fit`` change none of it.

    Attributes
    ----------
    analyses : list of Analysis
        One for each subset, rank, variable and cohort. A meta-analysis comes before its cohorts.
    alpha : float
        The level at which a q-value is significant.
    correction : str or None
        How p-values became q-values. It is empty for a table that does not say.
    method : str
        The estimator and its settings.
    version : str
        The version of skda that made them.
    parameters : dict
        The tester's parameters, as text, numbers and lists.
    untestable : dict
        Why each variable or subset that has no analysis could not be tested.
    input_samples, input_taxa : Index or None
        The IDs of the table that was fitted.
    sums : dict
        For each rank, how that table's taxa were summed.
    """

    analyses: Sequence[Analysis]
    alpha: float
    correction: str | None
    method: str
    version: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    untestable: Mapping[str, str] = field(default_factory=dict)
    input_samples: pd.Index | None = None
    input_taxa: pd.Index | None = None
    sums: Mapping[str, Rank] = field(default_factory=dict)

    @staticmethod
    def from_anndata(adata: AnnData, key: str = "skda") -> "Results":
        """Open the results that :func:`skda.tl.differential_abundance` or the command stored.

        Those of earlier versions keep their units, but know less of their design. Samples and divisors
        are not stored: the AnnData has the abundances that were tested.

        Parameters
        ----------
        adata : AnnData
            It may have lost taxa since.
        key : str, default "skda"
            The ``key_added``.

        Returns
        -------
        Results
            As they were stored.

        Examples
        --------
        >>> import skda
        >>> study = skda.datasets.make_case_control_study()
        >>> skda.tl.differential_abundance(study, "group", alpha=0.1)
        >>> skda.Results.from_anndata(study).alpha
        0.1
        """
        from skda._results.stored import read

        return read(adata, key)

    @staticmethod
    def from_table(table: pd.DataFrame, *, alpha: float | None = None) -> "Results":
        """Open a table of results. It says nothing of the design, the method or the correction.

        Parameters
        ----------
        table : DataFrame
            From ``test()`` or ``associations()``, or one of the command's files as pandas reads it.
        alpha : float, optional
            The level, which a long table needs for the test of any difference. By default 0.05 or, if
            the column ``significant`` rules that out, the nearest level that it allows.

        Returns
        -------
        Results
            With the table's verdicts.
        """
        if not {"pvalue", "significant"} <= set(table.columns) or table.empty:
            raise ValueError("A table of results has rows, and the columns 'pvalue' and 'significant'.")
        alpha = consistent_alpha(table) if alpha is None else alpha
        return Results(read_table(table, alpha), alpha, "", "", release_of(table))

    @property
    def variables(self) -> list[str]:
        """Those that were tested."""
        return _names(self.analyses, "variable")

    @property
    def ranks(self) -> list[str]:
        """Those that taxa were summed to, if any."""
        return _names(self.analyses, "rank")

    @property
    def cohorts(self) -> list[str]:
        """Those of a meta-analysis."""
        return _names(self.analyses, "cohort")

    @property
    def subsets(self) -> list[str]:
        """The levels of ``by`` that were tested."""
        return _names(self.analyses, "subset")

    def analysis(
        self, *, variable: Any = None, rank: str | None = None, cohort: Any = None, subset: Any = None
    ) -> Analysis:
        """Return one of the analyses.

        Parameters
        ----------
        variable, rank, cohort, subset : optional
            As for :meth:`MultiTaxonTester.test`.

        Returns
        -------
        Analysis
            The first that fits.
        """
        wanted = {}
        if subset is not None and subset != "":
            wanted["subset"] = label(subset)
        if variable is not None:
            is_known = variable in self.variables
            wanted["variable"] = (
                variable if is_known else find_variable(variable, [*self.variables, *self.untestable])
            )
        if rank is not None:
            wanted["rank"] = str(rank).lower()
        if cohort is not None and cohort != "":
            wanted["cohort"] = label(cohort)
        found = self.analyses
        for role, name in wanted.items():
            known = _names(found, role)
            if name not in known and name in self.untestable:
                raise ValueError(f"{name!r} was not tested. {self.untestable[name]}")
            if name not in known:
                parameter = "by" if role == "subset" else role
                valid = f"The {role}s are {listed(known, 40)}."
                hint = valid if known else f"The tester was fitted without `{parameter}`."
                raise ValueError(f"Unknown {role} {name!r}. {hint}")
            found = [analysis for analysis in found if getattr(analysis, role) == name]
        return found[0]

    def test(self, level: object = None, **which: Any) -> pd.DataFrame:
        """Return the results for one variable.

        Parameters
        ----------
        level : str or tuple, optional
            As for :meth:`MultiTaxonTester.test`.
        **which
            The ``variable``, ``rank``, ``cohort`` and ``subset``.

        Returns
        -------
        DataFrame
            A row per taxon.
        """
        return self.analysis(**which).table(level)

    def summary(self, level: object = None, *, top: int = 10, **which: Any) -> TableSummary:
        """Return what was fitted, what was dropped and why, and the top hits.

        Parameters
        ----------
        level : str or tuple, optional
            As for :meth:`MultiTaxonTester.test`.
        top : int, default 10
            The number of taxa to show.
        **which
            The ``variable``, ``rank``, ``cohort`` and ``subset``.

        Returns
        -------
        TableSummary
            It prints as text.
        """
        return summarise(self.analysis(**which), level, top, self.method, self.correction, self.alpha)

    def associations(self) -> pd.DataFrame:
        """Return all results as one long table.

        Returns
        -------
        DataFrame
            As from :meth:`MultiTaxonTester.associations`.
        """
        return tabulate_associations(self.analyses)

    def community_test(self) -> pd.DataFrame:
        """Return the test of any difference in the table as a whole.

        Returns
        -------
        DataFrame
            As from :meth:`MultiTaxonTester.community_test`.
        """
        return tabulate_community(self.analyses)

    def taxonomy(self, rank: str | None = None) -> pd.DataFrame:
        """Return what is known of the tested taxa.

        Parameters
        ----------
        rank : str, optional
            One of several. By default, the first.

        Returns
        -------
        DataFrame
            The input's ``var``, or the lineages of the rank's taxa.
        """
        return self.analysis(rank=rank).taxa.copy()

    def divisors(self, X: Any, rank: str | None = None) -> np.ndarray:
        """Return what each sample of a table was divided by.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            The table that was fitted, or some of its samples.
        rank : str, optional
            One of several. By default, the first.

        Returns
        -------
        ndarray
            By the first variable that analysed the sample, or NaN if none did.
        """
        return self._divisors(Table(X, self.parameters.get("layer")), rank)

    def _divisors(self, table: Table, rank: str | None) -> np.ndarray:
        if self.input_taxa is None or self.input_samples is None:
            raise ValueError("These results were opened from a file, which does not hold their divisors.")
        if not (
            table.taxa.equals(self.input_taxa) if table.named else len(table.taxa) == len(self.input_taxa)
        ):
            raise ValueError("The table's taxa must be those seen in fit, in the same order.")
        is_whole = table.samples is None and table.n == len(self.input_samples)
        samples = self.input_samples if is_whole else table.samples
        if samples is None or not samples.isin(self.input_samples).any():
            raise ValueError("The table's samples must be those seen in fit.")
        rank = self.analysis(rank=rank).rank
        known = pd.concat([analysis.divisors for analysis in self.analyses if analysis.rank == rank])
        return known[~known.index.duplicated()].reindex(samples).to_numpy()

    def abundances(self, X: Any, taxa: Any = None, *, rank: str | None = None) -> pd.DataFrame:
        """Return the normalised abundances that were tested.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            The table that was fitted.
        taxa : list of str, optional
            By default, all.
        rank : str, optional
            One of several. By default, the first.

        Returns
        -------
        DataFrame
            Samples × taxa, NaN for samples that were not analysed.
        """
        table = Table(X, self.parameters.get("layer"))
        divisors = self._divisors(table, rank)
        summed = self.sums[self.analysis(rank=rank).rank]
        names = summed.taxa if taxa is None else pd.Index([taxa] if isinstance(taxa, str) else list(taxa))
        places = summed.taxa.get_indexer(names)
        if (places < 0).any():
            raise ValueError(
                f"Unknown taxon {listed(names[places < 0])}. The taxa are {listed(summed.taxa, 20)}."
            )
        columns, order = np.unique(places, return_inverse=True)
        values = next(summed.sum(table).chunks(np.arange(table.n), columns, len(columns)))[order] / divisors
        return pd.DataFrame(values.T, self.input_samples if table.samples is None else table.samples, names)


def _names(analyses: Sequence[Analysis], role: str) -> list[str]:
    return [name for name in dict.fromkeys(getattr(analysis, role) for analysis in analyses) if name]
