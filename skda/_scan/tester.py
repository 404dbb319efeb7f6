"""The estimator for two tables."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skda._arrays import Ints
from skda._messages import counted, each_warning_once, listed, warn
from skda._methods.omnibus.estimator import OmnibusTester
from skda._methods.parameters import check_number
from skda._results.decisions import tabulate_decisions
from skda._results.summary import describe_tested
from skda._results.words import describe_level
from skda._route.findings import OK, TOO_FEW
from skda._scan.checks import STRAY_CODE
from skda._scan.effects import estimate_pairs
from skda._scan.run import Outcome, run_scan
from skda._scan.settings import check_settings
from skda._scan.study import read_scan
from skda._scan.summary import VARIABLE_STATUSES, ScanSummary, scan_decisions, with_account
from skda._scan.variables import Variables
from skda._spelling import option
from skda._threads import one_blas_thread


class ScanTester(BaseEstimator):
    """Test every taxon against every variable of a second table, such as metabolites or genotypes.

    Each pair has the omnibus test's calibrated p-value, given the covariates alone. The taxa's null
    models are fitted once, so a million pairs take seconds. See :doc:`/scans`.

    Parameters
    ----------
    estimator : OmnibusTester, optional
        One with fixed `weights`, such as ``{"rank": 1}`` for ranks alone, which is quicker still.
    covariates : list of str, str or transformer, optional
        Columns of the metadata or a formula, as for :class:`MultiTaxonTester`.
    subject : str, list of str or False, optional
        The column that says who gave each sample. Of nested clusters, the outermost is the unit of inference.
        False says that samples are independent, even if a column seems to mark repeated ones.
    strata : str or list of str, optional
        The column of blocks, such as sites or cohorts, within which samples are compared.
    time : str, optional
        The column that orders the samples. With few subjects or none, p-values then allow for drift, and
        the variables are tested one at a time.
    within_subjects : "auto" or bool, default "auto"
        For a variable that changes between a subject's visits. True compares each subject only with
        itself, and False also uses differences between subjects. ``"auto"`` is True unless the variable
        hardly changes within subjects.
    coordinates : list of str, optional
        The columns that say where each sample was taken. P-values then allow for spatial autocorrelation.
    ignore_columns : str or list of str, optional
        Columns that the check for unnamed structure passes over, such as community types.
    reference : dict, optional
        The reference levels of covariates.
    rank, exclude, depth, min_depth, layer, normalization, spike_in, load, min_prevalence
        How the taxa are read, normalised and filtered, as for :class:`MultiTaxonTester`. A scan takes
        one `rank`, and no ``normalization="reference"``.
    correction, alpha
        As for :class:`MultiTaxonTester`. All pairs are one family.
    max_pvalue : float, optional
        Keep only the pairs with at most this p-value, to save memory. Q-values are still over all pairs.
    n_jobs : int, optional
        The number of threads. It changes no result.
    progress : bool or "auto", default "auto"
        Whether to show a progress bar. ``"auto"`` shows one after three seconds.

    Attributes
    ----------
    pvalues_, qvalues_, zscores_ : DataFrame
        Variables × taxa, with NaN for a pair that was not tested or kept. A z-score matches its
        two-sided p-value, and is positive where the taxon rises with the variable. With `max_pvalue`,
        only the variables with a kept pair have a row.
    pairs_ : DataFrame
        The same three numbers, with a row for each pair that was tested and kept.
    n_tested_ : int
        The number of pairs in the corrected family.
    variables_ : DataFrame
        For each variable, its ``status`` and ``n_samples``, the ``level`` and ``reference`` if it has two
        named levels, and the ``depth_quantile`` to which samples were subsampled: 1 if they were not.
        ``within_subjects`` says whether each subject was compared only with itself.
    taxa_ : DataFrame
        For each taxon, its ``name`` to show, ``prevalence`` and ``status``.
    taxon_names_ : Series
        Those names.
    correction_, alpha_
        The `correction` and `alpha` of these results, whatever is set afterwards.
    design_ : DesignSummary
        How the data were read, and what was dropped.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skda import ScanTester, datasets
    >>> study = datasets.make_case_control_study()
    >>> noise = np.random.default_rng(0).normal(size=(study.n_obs, 20))
    >>> metabolites = pd.DataFrame(noise, study.obs_names).add_prefix("m")
    >>> metabolites["m0"] += 3 * (study.obs["group"] == study.obs["group"].iloc[0])
    >>> scan = ScanTester().fit(study, metabolites)
    >>> scan.test()["variable"].iloc[0]
    'm0'
    """

    __metadata_request__fit: ClassVar = {"metadata": True}

    def __init__(
        self,
        estimator: OmnibusTester | None = None,
        *,
        covariates: Any = None,
        subject: Any = None,
        strata: Any = None,
        time: str | None = None,
        within_subjects: bool | str = "auto",
        coordinates: Any = None,
        ignore_columns: Any = None,
        reference: Any = None,
        rank: str | None = None,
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
        max_pvalue: float | None = None,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.covariates = covariates
        self.subject = subject
        self.strata = strata
        self.time = time
        self.within_subjects = within_subjects
        self.coordinates = coordinates
        self.ignore_columns = ignore_columns
        self.reference = reference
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
        self.max_pvalue = max_pvalue
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self, X: Any, y: Any = None, *, variables: Any = None, metadata: pd.DataFrame | None = None
    ) -> Self:
        """Test each pair of a variable and a taxon.

        Parameters
        ----------
        X : AnnData, DataFrame, array or sparse matrix
            Counts, proportions or percentages: samples × taxa.
        y : DataFrame, AnnData or array
            The variables: samples × numbers or two-level columns, with NaN where missing. It may be sparse,
            backed or a Dask array, and is matched by ID where both tables have IDs. It is not copied, and
            :meth:`test` reads it again.
        variables : optional
            Another name for `y`.
        metadata : DataFrame, optional
            A row per sample, with the covariates. An AnnData `X` brings its own.

        Returns
        -------
        self
            The fitted scan.
        """
        settings = check_settings(self.get_params(deep=False))
        if (y is None) == (variables is None):
            given = "the target y is None" if y is None else "`variables`, its other name, was passed too"
            raise ValueError(f"A scan requires y to be passed, but {given}. It is the table of variables.")
        with each_warning_once(), one_blas_thread():
            scan = read_scan(settings, X, variables if y is None else y, metadata)
            outcome = run_scan(scan, settings)
            _check_outcome(outcome, scan.variables, self.max_pvalue)
        validate_data(self, scan.header, skip_check_array=True)
        self._scan = scan
        self._checks = outcome.checks
        self._pairs = outcome.pairs
        self.n_tested_ = outcome.pairs.n_tested
        self.correction_ = self.correction
        self.alpha_ = self.alpha
        self.design_ = with_account(scan, outcome, learnt=settings.estimator.weights is None)
        self.variables_ = _describe_variables(scan.variables, outcome)
        self._subject = self.subject
        self.taxa_ = scan.taxa.copy()
        never_tested = (scan.taxa["status"] == OK) & (outcome.tests_per_taxon == 0)
        self.taxa_.loc[never_tested, "status"] = TOO_FEW
        self.taxon_names_ = self.taxa_["name"]
        self._annotations = scan.annotations
        return self

    @property
    def pvalues_(self) -> pd.DataFrame:
        return self._matrix("pvalues")

    @property
    def qvalues_(self) -> pd.DataFrame:
        return self._matrix("qvalues")

    @property
    def zscores_(self) -> pd.DataFrame:
        return self._matrix("zscores")

    def _matrix(self, name: str) -> pd.DataFrame:
        check_is_fitted(self)
        return self._pairs.as_matrix(getattr(self._pairs, name), self.variables_.index, self.taxa_.index)

    @property
    def pairs_(self) -> pd.DataFrame:
        check_is_fitted(self)
        tested = self._pairs.places_of(np.flatnonzero(~np.isnan(self._pairs.pvalues)))
        return self._pairs.as_rows(tested, self.variables_.index, self.taxa_.index)

    def test(self, pairs: Any = None, *, effects: bool = True) -> pd.DataFrame:
        """Return the significant pairs, or chosen ones, with their effects.

        Parameters
        ----------
        pairs : list of tuple, optional
            Each a variable and a taxon. By default, the significant pairs, the strongest first.
        effects : bool, default True
            Whether to estimate effects, which takes a few milliseconds for each variable.

        Returns
        -------
        DataFrame
            A row per pair. Its ``effect`` and interval are those that :class:`MultiTaxonTester` gives
            for that variable: per unit, or for its second level. Its ``direction`` rests on the pair alone.
        """
        check_is_fitted(self)
        if pairs is not None:
            return self._table(self._places(pairs), effects)
        return self._table(self._pairs.smallest(self.alpha_, self._pairs.qvalues), effects)

    def _places(self, pairs: Any) -> Ints:
        if isinstance(pairs, pd.DataFrame):
            pairs = pairs[["variable", "taxon"]].itertuples(index=False)
        pairs = list(pairs)
        if not all(pd.api.types.is_list_like(pair) and len(pair) == 2 for pair in pairs):
            raise ValueError("`pairs` must be a list of pairs, as in [('butyrate', 'Roseburia')].")
        variables = _positions([pair[0] for pair in pairs], self.variables_.index, "variable", "variables")
        # A taxon is known by its ID, or by the name that the summary and the plots show.
        ids = dict(zip(self.taxon_names_, self.taxa_.index, strict=True))
        wanted = [taxon if taxon in self.taxa_.index else ids.get(taxon, taxon) for _, taxon in pairs]
        return variables * len(self.taxa_) + _positions(wanted, self.taxa_.index, "taxon", "taxa")

    def _table(self, places: Ints, effects: bool) -> pd.DataFrame:
        variables, taxa = np.divmod(places, len(self.taxa_))
        table = self._pairs.as_rows(places, self.variables_.index, self.taxa_.index)
        table.insert(2, "name", self.taxon_names_.to_numpy()[taxa])
        table["significant"] = table["qvalue"] <= self.alpha_
        if effects:
            with one_blas_thread():
                table = table.join(estimate_pairs(self._scan, self._checks, variables, taxa, self))
        if self._scan.variables.levels:
            for column in ("level", "reference"):
                table[column] = self.variables_[column].to_numpy()[variables]
        table["n_samples"] = self._checks.n_samples[variables]
        table["prevalence"] = self.taxa_["prevalence"].to_numpy()[taxa]
        return table

    def summary(self, *, top: int = 10) -> ScanSummary:
        """Return what was fitted, what was left out and why, and the top pairs.

        Parameters
        ----------
        top : int, default 10
            The number of pairs to show.

        Returns
        -------
        ScanSummary
            It prints as text.
        """
        check_is_fitted(self)
        check_number("top", top, lambda k: k >= 0, "an integer of at least 0", whole=True)
        return ScanSummary(
            design=self.design_,
            variables=describe_tested(self.variables_["status"], VARIABLE_STATUSES),
            taxa=describe_tested(self.taxa_["status"]),
            n_tested=self.n_tested_,
            n_significant=int(np.count_nonzero(self._pairs.qvalues <= self.alpha_)),
            correction=describe_level(self.correction_, self.alpha_),
            top=self._table(self._pairs.top(top), effects=True),
        )

    def decisions(self) -> pd.DataFrame:
        """Return each choice that was left to skda, why it chose so, and how to choose otherwise.

        Returns
        -------
        DataFrame
            As from :meth:`MultiTaxonTester.decisions`. The variables for which samples were subsampled share
            a row, and ``variables_`` has each one's ``depth_quantile``.
        """
        check_is_fitted(self)
        return tabulate_decisions(scan_decisions(self._scan, self.variables_, self._subject))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


def _describe_variables(variables: Variables, outcome: Outcome) -> pd.DataFrame:
    levels = np.full((len(variables), 2), None)
    for place, pair in variables.levels.items():
        levels[place] = pair
    columns = {
        "status": outcome.checks.status,
        "n_samples": outcome.checks.n_samples,
        "depth_quantile": outcome.depth_quantiles,
        "within_subjects": outcome.checks.only_within,
        "level": levels[:, 1],
        "reference": levels[:, 0],
    }
    return pd.DataFrame(columns, variables.names)


def _positions(names: list[Any], known: pd.Index, one: str, many: str) -> Ints:
    positions = known.get_indexer(names)
    if (positions < 0).any():
        unknown = dict.fromkeys(name for name, k in zip(names, positions, strict=True) if k < 0)
        raise ValueError(f"Unknown {one} {listed(unknown)}. The {many} are {listed(known, 10)}.")
    return positions


def _check_outcome(outcome: Outcome, variables: Variables, limit: float | None) -> None:
    status = outcome.checks.status
    left_out = status[status != OK]
    why = "; ".join(
        f"{reason}: {listed(variables.names[status == reason])}" for reason in pd.unique(left_out)
    )
    details = [*outcome.errors[:1], *list(variables.unreadable.values())[:1]]
    if STRAY_CODE in left_out:
        details.append(f"Empty the cells with a code such as -9, or read the file with {option('missing')}.")
    if not outcome.pairs.n_tested:
        raise ValueError(" ".join([f"No variable could be tested ({why}).", *details]))
    if len(left_out):
        warn(" ".join([f"Left out {counted(len(left_out), 'variable')} ({why}).", *details]))
    if outcome.pairs.lost_hits:
        warn(f"Some significant pairs have a p-value over {option('max_pvalue', limit)}, and were not kept.")
