"""The estimator for a whole table."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skda._inputs.table.values import matrix_of, wants_frames
from skda._messages import check_choice, each_warning_once
from skda._methods.choose import running
from skda._methods.omnibus.estimator import OmnibusTester
from skda._methods.parameters import check_number
from skda._multi.conclude import conclude
from skda._multi.correction import check_correction, variable_tests
from skda._multi.dataset import read_dataset
from skda._multi.plan import plan_jobs, settled
from skda._multi.tabulate import make_results
from skda._results.analysis import rows_of
from skda._results.mixin import ResultsMixin
from skda._results.results import Results
from skda._route.run import run_jobs


class MultiTaxonTester(ResultsMixin, SelectorMixin, BaseEstimator):
    """Test every taxon of a table, correct for their number, and select the discoveries.

    Parameters
    ----------
    estimator : estimator, optional
        The test for one taxon: by default :class:`OmnibusTester`, or anything with ``fit(X, y)``
        and ``test()``.
    variable : str or list of str, optional
        The tested metadata column, a formula term such as ``"group:time"``, a time to event such as
        ``"Surv(months, died)"``, or several of them. By default, ``y``. Numbers are continuous;
        text and categoricals are factors.
    covariates : list of str, str or transformer, optional
        Column names, a formula such as ``"age + bs(day, df=3)"``, or a scikit-learn transformer
        of the metadata.
    subject : str, list of str or False, optional
        The column that says who gave each sample, or those of nested units, outermost first.
        False says that samples are independent, even if a column seems to mark repeated ones.
    strata : str or list of str, optional
        The column of blocks, such as sites or litters, within which samples are compared.
    time : str, optional
        The column that orders the samples, within subjects if there are any. With few subjects or
        none, p-values then allow for drift.
    within_subjects : "auto" or bool, default "auto"
        For a variable that changes between a subject's visits. True compares each subject only with
        itself, and False also uses differences between subjects. ``"auto"`` is True unless the variable
        hardly changes within subjects.
    coordinates : list of str, optional
        The columns that say where each sample was taken. P-values then allow for spatial autocorrelation.
    ignore_columns : str or list of str, optional
        Columns that the check for unnamed structure passes over, such as community types.
    reference : str or dict, optional
        The level that others are compared with, or one for each column. By default, the first category.
    contrasts : str, list or dict, default "reference"
        ``"pairwise"``, ``"trend"``, ``"rest"`` (each level against all the others), or pairs such as
        ``[("CD", "UC")]``, each a level and its reference. Three levels or more are a trend in that
        order. A dict gives each variable its own.
    mutually_adjusted : bool, default True
        Whether each of several variables is adjusted for the others, or for the covariates alone.
    baseline : tuple, optional
        A column and its level or levels, such as ``("visit", "before")`` or ``("visit", [1, 2])``. Later
        visits are analysed, with each taxon adjusted for its value in the subject's baseline. A third
        item names the column of a crossover's periods.
    taxon_covariates : list or dict, optional
        Layers, or tables by name, whose matching column adjusts each taxon, as DNA does RNA.
    cohort : str, optional
        The column of studies in a meta-analysis. Each is analysed on its own. ``pvalue`` then tests
        their average effect, and ``common_pvalue`` one effect that all share.
    by : str, optional
        A column, such as the arm or the tissue. Each of its levels has its own analysis, and nothing
        is pooled.
    rank : str or list of str, optional
        The ranks to sum to and test, from ``var`` or from taxon IDs that are lineages.
    exclude : str or list of str, optional
        Taxa to take out before totals are formed, by ID or by a name in their lineage, such as
        ``["Chloroplast", "Mitochondria"]``.
    depth : str, optional
        The column of total reads. By default, the row sums before any filtering.
    min_depth : float, default 0
        Samples with fewer reads than this, not counting excluded taxa, are dropped.
    layer : str, optional
        The layer of an AnnData to read in place of its ``X``.
    normalization : {"total", "reference", "spike_in", "load", "none"}, default "total"
        ``"total"`` tests relative abundance. ``"reference"`` tests change relative to the typical
        taxon. For absolute change, give `spike_in` or `load`. ``"none"`` takes the values as they are.
    spike_in : list of str, optional
        Taxa added in equal amount to every sample. Naming them sets the normalization.
    load : str, optional
        The column of measured total load. Naming it sets the normalization.
    min_prevalence : float, default 0.1
        Taxa found in a smaller fraction of samples are not tested.
    correction : str or None, default "fdr_bh"
        ``"fdr_weighted"`` learns a weight for each taxon from the others, and finds more in a table
        with many signals. Or any method of :func:`statsmodels.stats.multitest.multipletests`.
    alpha : float, default 0.05
        The level at which a q-value is significant.
    min_taxa : int, default 0
        ``transform`` keeps at least this many taxa, whether or not they are significant.
    n_jobs : int, optional
        The number of threads, or of workers under another joblib backend.
    chunk_size : int, optional
        The number of taxa in one task. It changes no result.
    progress : bool or "auto", default "auto"
        Whether to show a progress bar. ``"auto"`` shows one after three seconds.

    Attributes
    ----------
    results_ : Results
        All that was found, and how. Plots and reports read it.
    pvalues_, qvalues_ : ndarray
        For each taxon, NaN if it was not tested. With several variables or ranks, these and the
        other attributes are the first's.
    n_tested_ : int
        The size of the corrected family.
    correction_, alpha_
        The `correction` and `alpha` of these results, whatever is set afterwards.
    levels_ : list of str
        The contrasts that ``test(level=...)`` takes.
    design_ : DesignSummary
        How the data were read, and what was dropped.
    variables_, ranks_, cohorts_, subsets_ : list of str
        Those that were tested.
    designs_ : dict
        Each variable's `design_`.
    reference_taxa_ : Index
        The taxa that the others were divided by, if any.
    log_size_ : Series
        The log of each analysed sample's size factor, in the units of the table.

    Examples
    --------
    >>> from skda import MultiTaxonTester, datasets
    >>> study = datasets.make_demo_study()
    >>> tester = MultiTaxonTester(variable="group", covariates=["age", "day"], subject="subject")
    >>> results = tester.fit(study).test()
    >>> bool(study.var["altered"][results["significant"]].mean() > 0.8)
    True
    """

    __metadata_request__fit: ClassVar = {"metadata": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        variable: Any = None,
        covariates: Any = None,
        subject: Any = None,
        strata: Any = None,
        time: str | None = None,
        within_subjects: bool | str = "auto",
        coordinates: Any = None,
        ignore_columns: Any = None,
        reference: Any = None,
        contrasts: Any = "reference",
        mutually_adjusted: bool = True,
        baseline: Any = None,
        taxon_covariates: Any = None,
        cohort: str | None = None,
        by: str | None = None,
        rank: Any = None,
        exclude: Any = None,
        depth: str | None = None,
        min_depth: float = 0,
        layer: str | None = None,
        normalization: str = "total",
        spike_in: Any = None,
        load: str | None = None,
        min_prevalence: float = 0.1,
        correction: str | None = "fdr_bh",
        alpha: float = 0.05,
        min_taxa: int = 0,
        n_jobs: int | None = None,
        chunk_size: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.variable = variable
        self.covariates = covariates
        self.subject = subject
        self.strata = strata
        self.time = time
        self.within_subjects = within_subjects
        self.coordinates = coordinates
        self.ignore_columns = ignore_columns
        self.reference = reference
        self.contrasts = contrasts
        self.mutually_adjusted = mutually_adjusted
        self.baseline = baseline
        self.taxon_covariates = taxon_covariates
        self.cohort = cohort
        self.by = by
        self.rank = rank
        self.exclude = exclude
        self.depth = depth
        self.min_depth = min_depth
        self.layer = layer
        self.normalization = normalization
        self.spike_in = spike_in
        self.load = load
        self.min_prevalence = min_prevalence
        self.correction = correction
        self.alpha = alpha
        self.min_taxa = min_taxa
        self.n_jobs = n_jobs
        self.chunk_size = chunk_size
        self.progress = progress

    def fit(self, X: Any, y: Any = None, *, metadata: pd.DataFrame | None = None) -> Self:
        """Test each taxon.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Counts, proportions or percentages: samples × taxa.
        y : Series, array or str, optional
            The tested variable or its column, unless `variable` names one.
        metadata : DataFrame, optional
            A row per sample, matched by ID where ``X`` has IDs. An AnnData brings its own.

        Returns
        -------
        self
            The fitted tester.
        """
        self._check_parameters()
        settings = settled(self)
        with each_warning_once(), running(settings.estimator):
            dataset = read_dataset(settings, X, y, metadata)
            jobs, untestable = plan_jobs(settings, dataset)
            findings = run_jobs(jobs, settings.n_jobs, settings.chunk_size, settings.progress)
            outcomes = conclude(findings, settings.estimator, untestable)
            reasons = untestable.report(is_any_left=bool(outcomes))
            results = make_results(outcomes, settings, dataset, self.get_params(deep=False), reasons)
        self._check_names(dataset.table.taxa if dataset.table.named else dataset.table.matrix, reset=True)
        first = results.analysis()
        assert first.divisors is not None
        self.results_ = results
        self.variables_ = results.variables
        self.ranks_ = results.ranks
        self.cohorts_ = results.cohorts
        self.subsets_ = results.subsets
        self.correction_ = results.correction
        self.alpha_ = results.alpha
        self.designs_ = {name: results.analysis(variable=name).design for name in results.variables}
        self.design_ = first.design
        self.levels_ = list(first.contrasts)
        self.reference_taxa_ = first.reference_taxa.union(dataset.table.taxa[dataset.spikes], sort=False)
        self.log_size_ = np.log(first.divisors)
        self.pvalues_ = rows_of(first, None)["pvalue"].copy()
        self.qvalues_ = rows_of(first, None)["qvalue"].copy()
        self.n_tested_ = int(np.sum(~np.isnan(self.pvalues_)))
        return self

    def _check_parameters(self) -> None:
        check_number("min_prevalence", self.min_prevalence, lambda v: 0 <= v <= 1, "a share from 0 to 1")
        check_number("alpha", self.alpha, lambda v: 0 < v < 1, "between 0 and 1")
        check_number("min_taxa", self.min_taxa, lambda k: k >= 0, "an integer of at least 0", whole=True)
        if self.chunk_size is not None:
            check_number("chunk_size", self.chunk_size, lambda k: k >= 1, "a positive integer", whole=True)
        check_number("min_depth", self.min_depth, lambda v: 0 <= v < np.inf, "a number of reads")
        check_correction(self.correction)
        check_choice("mutually_adjusted", self.mutually_adjusted, (True, False))
        check_choice("within_subjects", self.within_subjects, ("auto", True, False))
        check_choice("progress", self.progress, ("auto", True, False))
        estimator = OmnibusTester() if self.estimator is None else self.estimator
        if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "test")):
            raise TypeError(
                f"`estimator` must be an instance with `fit` and `test` methods, not {estimator!r}."
            )

    def _results(self) -> Results:
        check_is_fitted(self)
        return self.results_

    def transform(self, X: Any) -> Any:
        """Keep the selected taxa.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Samples × the taxa seen at fit.

        Returns
        -------
        array or sparse matrix
            Their values as given, also for an AnnData.
        """
        if not isinstance(X, AnnData):
            return super().transform(X)
        selected = self.get_support(indices=True)
        self._check_names(X.var_names, reset=False)
        matrix = matrix_of(X, self.results_.layer)[:, selected]
        if not wants_frames(self):
            return matrix
        dense = matrix.toarray() if sparse.issparse(matrix) else matrix
        return pd.DataFrame(dense, X.obs_names, X.var_names[selected])

    def _check_names(self, X: Any, reset: bool) -> None:
        header = pd.DataFrame(np.empty((1, len(X))), columns=X) if isinstance(X, pd.Index) else X
        validate_data(self, header, skip_check_array=True, reset=reset)

    def _get_support_mask(self) -> np.ndarray:
        results = self._results()
        first = results.analysis()
        # All variables and subsets at the first rank are corrected together.
        analyses = [each for each in results.analyses if each.rank == first.rank and not each.cohort]
        pvalues, significant = variable_tests(results, analyses)
        selected = significant.reshape(len(analyses), -1).sum(axis=0) > 0
        smallest_pvalues = np.fmin.reduce(pvalues.reshape(len(analyses), -1))
        selected[np.argsort(smallest_pvalues, kind="stable")[: self.min_taxa]] = True
        groups = results.sums[first.rank].groups
        if groups is None:
            return selected
        # An input taxon is selected with the sum that it is part of. Those in none have the group -1.
        return (groups >= 0) & selected[groups]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
