"""The methods that `Results` and `MultiTaxonTester` share."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from skda._results.associations import tabulate_associations, tabulate_community
from skda._results.decisions import list_decisions, tabulate_decisions
from skda._results.paragraph import methods_paragraph
from skda._results.summary import TableSummary, summarise

if TYPE_CHECKING:
    from skda._results.results import Results


class ResultsMixin:
    def _results(self) -> "Results":
        """The results that the other methods read."""
        raise NotImplementedError

    def test(
        self,
        level: object = None,
        *,
        variable: Any = None,
        rank: str | None = None,
        cohort: Any = None,
        subset: Any = None,
    ) -> pd.DataFrame:
        """Return the results for one variable.

        Parameters
        ----------
        level : str or tuple, optional
            One contrast, corrected as its own family: a level, or a level and its reference. By
            default a factor with several contrasts is tested for any difference.
        variable, rank : str, optional
            One of several. By default, the first.
        cohort : str, optional
            One cohort of a meta-analysis. By default, their pool.
        subset : str, optional
            One level of `by`. By default, the first.

        Returns
        -------
        DataFrame
            A row per input taxon, in input order, or per taxon of the rank.
        """
        analysis = self._results().analysis(variable=variable, rank=rank, cohort=cohort, subset=subset)
        return analysis.table(level)

    def summary(
        self,
        level: object = None,
        *,
        variable: Any = None,
        rank: str | None = None,
        cohort: Any = None,
        subset: Any = None,
        top: int = 10,
    ) -> TableSummary:
        """Return what was fitted, what was dropped and why, and the top hits.

        Parameters
        ----------
        level, variable, rank, cohort, subset : optional
            As for :meth:`test`.
        top : int, default 10
            The number of taxa to show.

        Returns
        -------
        TableSummary
            It prints as text.
        """
        results = self._results()
        analysis = results.analysis(variable=variable, rank=rank, cohort=cohort, subset=subset)
        return summarise(analysis, level, top, results.method, results.correction, results.alpha)

    def associations(self) -> pd.DataFrame:
        """Return all results as one long table.

        Returns
        -------
        DataFrame
            A row per ``taxon``, ``rank``, ``variable``, ``level``, ``reference`` and ``cohort``, which is
            empty for the pooled result. With `by`, there is a column ``subset``. ``qvalue`` is corrected
            within each variable, contrast, rank and subset, and ``qvalue_all`` over the whole run.
        """
        return tabulate_associations(self._results().analyses)

    def community_test(self) -> pd.DataFrame:
        """Return the test of any difference in the table as a whole.

        It asks what PERMANOVA is used for, under the null model of the taxa's own tests. So it allows for
        covariates, depth, subjects, strata and time as they do.

        Returns
        -------
        DataFrame
            A row per variable and contrast, named as in :meth:`associations`. ``pvalue`` is not corrected
            for the other rows. ``r2`` is the fraction of the variation in the taxa's ranks that the contrast
            explains beyond the covariates. ``variable_pvalue`` and ``variable_r2`` are for all levels.

        Examples
        --------
        >>> from skda import MultiTaxonTester, datasets
        >>> tester = MultiTaxonTester(variable="group").fit(datasets.make_case_control_study())
        >>> tester.community_test()["pvalue"].round(3).tolist()
        [0.001]
        """
        return tabulate_community(self._results().analyses)

    def decisions(self) -> pd.DataFrame:
        """Return each choice that was left to skda, why it chose so, and how to choose otherwise.

        Returns
        -------
        DataFrame
            A row per choice, with its ``variable``, ``topic``, ``choice`` and ``reason``. ``override`` is
            the argument that would choose otherwise, or starts with "none" and says why there is none. A
            choice that several variables all share has one row, for "all variables". Results that version
            0.3 or an earlier one stored know only the reference and the kind of values.

        Examples
        --------
        >>> from skda import MultiTaxonTester, datasets
        >>> tester = MultiTaxonTester(variable="group").fit(datasets.make_case_control_study())
        >>> tester.decisions().set_index("topic").loc["values", "choice"]
        'counts'
        """
        return tabulate_decisions(list_decisions(self._results()))

    def methods(self) -> str:
        """Return a paragraph for a paper's methods.

        Returns
        -------
        str
            At most 250 words, which cite their references by DOI. :meth:`decisions` has the details.
        """
        return methods_paragraph(self._results())

    def taxonomy(self, rank: str | None = None) -> pd.DataFrame:
        """Return what is known of the tested taxa.

        Parameters
        ----------
        rank : str, optional
            As for :meth:`test`.

        Returns
        -------
        DataFrame
            The input's ``var``, or the lineages of the rank's taxa.
        """
        return self._results().analysis(rank=rank).taxa.copy()

    def abundances(self, X: Any, taxa: Any = None, *, rank: str | None = None) -> pd.DataFrame:
        """Return the normalised abundances that were tested.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            The table that was fitted.
        taxa : list of str, optional
            By default, all.
        rank : str, optional
            As for :meth:`test`.

        Returns
        -------
        DataFrame
            Samples × taxa, NaN for samples that were not analysed.
        """
        return self._results()._abundances(X, taxa, rank)
