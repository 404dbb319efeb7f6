"""The estimator for a whole table."""

from contextlib import nullcontext
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skda._arrays import Ints
from skda._estimators.base import TaxonEstimator, find_contrast
from skda._estimators.external import External
from skda._estimators.omnibus import OmnibusTester
from skda._estimators.parameters import check_number
from skda._inputs.arguments import per_sample, table_metadata
from skda._inputs.measures import fingerprints, group_columns, summarise_groups
from skda._inputs.messages import check_choice, listed
from skda._inputs.model import Model
from skda._inputs.study import Study
from skda._inputs.table import Table, matrix_of, wants_frames
from skda._methods.analysis import Analysis, Answer
from skda._multi.correction import check_correction, correct
from skda._multi.normalise import choose_scale, use_reference_taxa
from skda._multi.results import TableSummary, count_statuses, report_failures, tabulate_results
from skda._multi.run import default_chunk_size, join_chunks, one_warning_per_cause, run_chunks, skipped_taxa


class MultiTaxonTester(SelectorMixin, BaseEstimator):
    """Test every taxon of a table, correct for their number, and select the discoveries.

    Parameters
    ----------
    estimator : estimator, optional
        The test for one taxon: by default :class:`OmnibusTester`, or anything with ``fit(X, y)``
        and ``test()``.
    variable : str, optional
        The tested metadata column, or a formula term such as ``"group:time"``. By default, ``y``.
        Numbers are continuous; text and categoricals are factors.
    covariates : list of str, str or transformer, optional
        Column names, a formula such as ``"age + bs(day, df=3)"``, or a scikit-learn transformer
        of the metadata.
    subject : str, optional
        The column that says who gave each sample.
    reference : str, optional
        The level that others are compared with. By default, the first category.
    depth : str, optional
        The column of total reads. By default, the row sums before any filtering.
    layer : str, optional
        The layer of an AnnData to read in place of its ``X``.
    normalization : {"total", "reference", "spike_in", "load", "none"}, default "total"
        ``"total"`` tests relative abundance. ``"reference"`` tests absolute change, against taxa
        that hold still. ``"none"`` takes the values as they are.
    spike_in : list of str, optional
        Taxa added in equal amount to every sample. Naming them sets the normalization.
    load : str, optional
        The column of measured total load. Naming it sets the normalization.
    min_prevalence : float, default 0.1
        Taxa found in a smaller share of samples are not tested.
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
    pvalues_, qvalues_ : ndarray
        For each input taxon, NaN if it was not tested.
    n_tested_ : int
        The size of the corrected family.
    levels_ : list of str
        The contrasts that ``test(level=...)`` takes.
    design_ : DesignSummary
        How the data were read, and what was dropped.
    reference_taxa_ : Index
        The taxa that the others were divided by, if any.
    log_size_ : Series
        The log of each analysed sample's divisor, in the units of the table.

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
        subject: str | None = None,
        reference: Any = None,
        depth: str | None = None,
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
        self.reference = reference
        self.depth = depth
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
        estimator = self._checked_estimator()
        table = Table(X, self.layer)
        frame, model = self._read_model(table, X, y, metadata)
        built_in = isinstance(estimator, TaxonEstimator) and estimator._is_batched()
        prepare = estimator._prepare(model) if built_in else partial(External, estimator)
        scale, spikes = choose_scale(table, frame, self.normalization, self.depth, self.spike_in, self.load)
        study = Study(frame, model, per_sample(self.subject, frame, "subject"), scale, fingerprints(table))
        positives, reference_taxa = table.count_positive(study.rows), table.taxa[spikes]
        if self.normalization == "reference":
            reference_taxa = use_reference_taxa(table, study, positives)
        analysis = Analysis([study.question()], prepare, built_in and estimator._is_calibrated())
        with nullcontext() if built_in else one_warning_per_cause():
            answer = self._run(analysis, table, study, positives, spikes, built_in)
        study.summary.record(answer.account)
        report_failures(answer.overall, table)
        self._check_names(X if isinstance(X, pd.DataFrame | AnnData) else table.matrix, reset=True)
        prevalence = positives / len(study.rows)
        self._answer, self._taxa, self._corrected = answer, table.taxa, {}
        self._by_taxon = {"prevalence": prevalence} | group_columns(
            summarise_groups(table, study.groups, scale)
        )
        for level in [None, *answer.contrasts]:
            qvalues, significant = correct(
                answer.findings(level).pvalue, self.correction, self.alpha, prevalence
            )
            self._corrected[level] = {"qvalue": qvalues, "significant": significant}
        self._fitted_with = clone(estimator, safe=False), self.correction, self.alpha
        self.reference_taxa_, self.design_, design = reference_taxa, study.summary, study.design
        self.design_.unit = "as the estimator defines it"
        if isinstance(estimator, TaxonEstimator):
            self.design_.unit, self.design_.presence_unit = (
                estimator._unit(design),
                estimator._presence_unit(design),
            )
        self.log_size_ = pd.Series(np.log(design.scale.divisor / design.scale.to_reads), design.ids).iloc[
            np.argsort(study.rows)
        ]
        self.levels_ = list(answer.contrasts)
        self.pvalues_, self.qvalues_ = answer.overall.pvalue.copy(), self._corrected[None]["qvalue"].copy()
        self.n_tested_ = int(np.sum(~np.isnan(self.pvalues_)))
        return self

    def _checked_estimator(self) -> Any:
        check_number("min_prevalence", self.min_prevalence, lambda v: 0 <= v <= 1, "a share from 0 to 1")
        check_number("alpha", self.alpha, lambda v: 0 < v < 1, "between 0 and 1")
        check_number("min_taxa", self.min_taxa, lambda k: k >= 0, "an integer of at least 0", whole=True)
        if self.chunk_size is not None:
            check_number("chunk_size", self.chunk_size, lambda k: k >= 1, "a positive integer", whole=True)
        check_correction(self.correction)
        check_choice("progress", self.progress, ("auto", True, False))
        estimator = OmnibusTester() if self.estimator is None else self.estimator
        if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "test")):
            raise TypeError(
                f"`estimator` must be an instance with `fit` and `test` methods, not {estimator!r}."
            )
        return estimator

    def _read_model(self, table: Table, X: Any, y: Any, metadata: Any) -> tuple[pd.DataFrame, Model]:
        """The tester's variable, covariates and reference, or else those of its estimator."""
        own = self.estimator if isinstance(self.estimator, TaxonEstimator) else OmnibusTester()
        variable, covariates, reference = (
            getattr(own if getattr(self, name) is None else self, name)
            for name in ("variable", "covariates", "reference")
        )
        frame, name = table_metadata(table, X, metadata, y if variable is None else None)
        if variable is None and name is None:
            known = f" The metadata columns are {listed(frame.columns, 40)}." if frame.shape[1] else ""
            raise ValueError(
                f"Without `variable`, fit requires y to be passed, but the target y is None.{known}"
            )
        reserved = [c for c in (self.subject, self.depth, self.load) if isinstance(c, str) and c in frame]
        return frame, Model(frame, name or variable, covariates, reference, own._parts(), reserved)

    def _run(
        self, analysis: Analysis, table: Table, study: Study, positives: Ints, spikes: Ints, batched: bool
    ) -> Answer:
        prevalence = positives / len(study.rows)
        skipped = skipped_taxa(prevalence, self.min_prevalence, spikes)
        columns = np.flatnonzero(~np.any(list(skipped.values()), axis=0))
        size = self.chunk_size or (default_chunk_size(len(study.rows), len(columns)) if batched else 1)
        chunks = run_chunks(analysis, table, study, columns, positives, size, self.n_jobs, self.progress)
        return analysis.conclude(join_chunks(list(chunks), skipped, len(positives)))[0]

    def test(self, level: object = None) -> pd.DataFrame:
        """Return the results.

        Parameters
        ----------
        level : str, optional
            One level to compare with the reference, corrected as its own family. By default a
            factor of three or more levels is tested for any difference.

        Returns
        -------
        DataFrame
            A row per input taxon, in input order.
        """
        check_is_fitted(self)
        key, name = find_contrast(level, self.levels_, self.design_.reference)
        extra = self._corrected[key] | self._by_taxon
        return tabulate_results(self._answer.findings(key), extra, self._taxa, name, self.design_.reference)

    def summary(self, level: object = None, *, top: int = 10) -> TableSummary:
        """Return what was fitted, what was dropped and why, and the top hits.

        Parameters
        ----------
        level : str, optional
            As for :meth:`test`.
        top : int, default 10
            The number of taxa to show.

        Returns
        -------
        TableSummary
            It prints as text.
        """
        table = self.test(level)
        estimator, correction, alpha = self._fitted_with
        with config_context(print_changed_only=True):
            method = " ".join(repr(estimator).split())
        can_discover = bool(self.design_.smallest_pvalue <= alpha or table["significant"].any())
        ranking = table["pvalue"] if can_discover or table["effect"].isna().all() else -table["effect"].abs()
        return TableSummary(
            method=method,
            unit=self.design_.unit,
            design=self.design_,
            n_taxa=len(table),
            n_tested=int(table["pvalue"].count()),
            n_significant=int(table["significant"].sum()),
            untested=count_statuses(table["status"]),
            correction=f"{correction or 'uncorrected'} at {alpha:g}",
            top=table.loc[ranking.dropna().nsmallest(top).index],
            can_discover=can_discover,
        )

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
        self._check_names(X, reset=False)
        matrix = matrix_of(X, self.layer)[:, selected]
        if not wants_frames(self):
            return matrix
        dense = matrix.toarray() if sparse.issparse(matrix) else matrix
        return pd.DataFrame(dense, X.obs_names, X.var_names[selected])

    def _check_names(self, X: Any, reset: bool) -> None:
        header = pd.DataFrame(np.empty((1, X.n_vars)), columns=X.var_names) if isinstance(X, AnnData) else X
        validate_data(self, header, skip_check_array=True, reset=reset)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        mask = self._corrected[None]["significant"].copy()
        mask[np.argsort(self.pvalues_, kind="stable")[: self.min_taxa]] = True
        return mask

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def contrast_levels(tester: MultiTaxonTester) -> list[str]:
    """The levels whose results are not those of the overall test."""
    return tester.levels_ if len(tester.levels_) > 1 else []
