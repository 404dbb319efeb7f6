"""All that a run found, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._design.model.variables import find_variable
from skda._inputs.metadata.labels import label
from skda._inputs.table.lineage import rank_name
from skda._inputs.table.pseudocount import Pseudocounts
from skda._inputs.table.sums import Rank
from skda._inputs.table.values import Table
from skda._messages import counted, listed
from skda._results import migration
from skda._results.analysis import Analysis, count_significant
from skda._results.display import as_html, facts_as_text
from skda._results.long_table import LongTable
from skda._results.mixin import ResultsMixin
from skda._results.overview import main_analyses, name_analysis
from skda._results.tables import consistent_alpha, read_table
from skda._results.words import describe_level

_MOST_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Results(ResultsMixin):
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
    by : str
        The column whose levels are the subsets, as the metadata spells it. It is empty if there is none.
    layer : str or None
        The layer of an AnnData that was tested.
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
    by: str = ""
    layer: str | None = None
    #: Every number that was found for a taxon. Each analysis is a view of its own rows.
    _long_table: LongTable = field(kw_only=True)
    #: What was taken off each of the `input_samples`.
    _pseudocounts: Pseudocounts | None = field(default=None, kw_only=True)

    @staticmethod
    def from_anndata(adata: AnnData, key: str = "skda") -> "Results":
        """Open the results that :func:`skda.tl.differential_abundance` or the command stored.

        Those of earlier versions keep their units, but know less of their design. Samples and size
        factors are not stored: the AnnData has the abundances that were tested.

        Parameters
        ----------
        adata : AnnData
            Its taxa may have been dropped or reordered since. If they were renamed, only the results
            in ``varm`` can be matched to them, and only those are opened.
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
        long_table = LongTable()
        analyses = read_table(migration.upgrade_table(table), alpha, long_table)
        version = migration.release_of(table)
        return Results(analyses, alpha, correction="", method="", version=version, _long_table=long_table)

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
            if variable not in self.variables:
                variable = find_variable(variable, [*self.variables, *self.untestable])
            wanted["variable"] = variable
        if rank is not None:
            wanted["rank"] = rank_name(rank)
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

    def _facts(self) -> list[tuple[str, str]]:
        analyses = main_analyses(self)
        facts = [
            ("Test", self.method),
            ("Level", f"significant {describe_level(self.correction, self.alpha)}"),
            ("Cohorts", listed(self.cohorts, _MOST_SHOWN)),
        ]
        for analysis in analyses[:_MOST_SHOWN]:
            facts.append(("Result", f"{name_analysis(self, analysis)}: {count_significant(analysis)}"))
        if len(analyses) > _MOST_SHOWN:
            facts.append(("More", counted(len(analyses) - _MOST_SHOWN, "analysis", "analyses")))
        facts.append(("Not tested", listed(self.untestable, _MOST_SHOWN)))
        return [(heading, text) for heading, text in facts if text]

    def __repr__(self) -> str:
        analyses = main_analyses(self)
        if len(analyses) == 1:
            return f"<Results: {count_significant(analyses[0])}>"
        return f"<Results: {len(analyses):,} analyses of {counted(len(self.variables), 'variable')}>"

    def __str__(self) -> str:
        return facts_as_text(self._facts())

    def _repr_html_(self) -> str:
        return as_html(self._facts())

    def _results(self) -> "Results":
        return self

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
        return self._size_factors(Table(X, self.layer), rank)

    def _size_factors(self, table: Table, rank: str | None) -> np.ndarray:
        if self.input_taxa is None or self.input_samples is None:
            raise ValueError("These results were opened from a file, which does not hold their divisors.")
        if table.named:
            has_same_taxa = table.taxa.equals(self.input_taxa)
        else:
            has_same_taxa = len(table.taxa) == len(self.input_taxa)
        if not has_same_taxa:
            raise ValueError("The table's taxa must be those seen in fit, in the same order.")
        samples = table.samples
        if samples is None and table.n == len(self.input_samples):
            samples = self.input_samples
        if samples is None or not samples.isin(self.input_samples).any():
            raise ValueError("The table's samples must be those seen in fit.")
        rank = self.analysis(rank=rank).rank
        known = pd.concat([analysis.divisors for analysis in self.analyses if analysis.rank == rank])
        return known[~known.index.duplicated()].reindex(samples).to_numpy()

    def _table(self, X: Any, n_jobs: int | None = 1) -> Table:
        """The fitted table, or some of its samples, with the values that were tested.

        This checks every value, so whoever reads a large table in parts passes the result on as `X`.
        """
        if isinstance(X, Table):
            return X
        table = Table(X, self.layer, n_jobs)
        if self._pseudocounts is None or self.input_samples is None:
            return table
        samples = self.input_samples if table.samples is None else table.samples
        return self._pseudocounts.subset(self.input_samples.get_indexer(samples)).remove(table)

    def _abundances(self, X: Any, taxa: Any, rank: str | None) -> pd.DataFrame:
        table = self._table(X)
        size_factors = self._size_factors(table, rank)
        summed = self.sums[self.analysis(rank=rank).rank]
        if isinstance(taxa, str):
            taxa = [taxa]
        names = summed.taxa if taxa is None else pd.Index(list(taxa))
        positions = summed.taxa.get_indexer(names)
        if (positions < 0).any():
            raise ValueError(
                f"Unknown taxon {listed(names[positions < 0])}. The taxa are {listed(summed.taxa, 20)}."
            )
        values = summed.sum(table).take(np.arange(table.n), positions)
        samples = self.input_samples if table.samples is None else table.samples
        return pd.DataFrame((values / size_factors).T, samples, names, copy=False)


def _names(analyses: Sequence[Analysis], role: str) -> list[str]:
    return [name for name in dict.fromkeys(getattr(analysis, role) for analysis in analyses) if name]
