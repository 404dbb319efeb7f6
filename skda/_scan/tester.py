"""The estimator for two tables."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skda._arrays import Floats, Ints
from skda._messages import counted, each_warning_once, listed, warn
from skda._methods.omnibus.estimator import OmnibusTester
from skda._methods.omnibus.method import COMPONENTS
from skda._methods.parameters import check_number, check_weights
from skda._multi.plan import settled
from skda._multi.tester import MultiTaxonTester
from skda._results.words import describe_level
from skda._route.findings import OK, TOO_FEW
from skda._scan.effects import estimate_pairs
from skda._scan.pairs import WITHOUT_ALL
from skda._scan.run import Outcome, run_scan
from skda._scan.study import STAND_IN, read_scan
from skda._scan.summary import ScanSummary, describe_tested, with_account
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
        The column that says who gave each sample. Of nested units, the outermost is the unit of inference.
        False says that samples are independent, even if a column seems to mark repeated ones.
    strata : str or list of str, optional
        The column of blocks, such as sites or cohorts, within which samples are compared.
    time : str, optional
        The column that orders the samples. With few subjects or none, p-values then allow for drift, and
        the variables are tested one at a time.
    reference : dict, optional
        The reference levels of covariates.
    rank : str, optional
        The rank to sum the taxa to.
    exclude : str or list of str, optional
        Taxa to take out before totals are formed, by ID or by a name in their lineage.
    depth : str, optional
        The column of total reads. By default, the row sums before any filtering.
    min_depth : float, default 0
        Samples with fewer reads than this are dropped.
    layer : str, optional
        The layer of the AnnData of taxa to read in place of its ``X``.
    normalization : {"total", "spike_in", "load", "none"}, default "total"
        As for :class:`MultiTaxonTester`.
    spike_in : list of str, optional
        Taxa added in equal amount to every sample.
    load : str, optional
        The column of measured total load.
    min_prevalence : float, default 0.1
        Taxa found in a smaller share of samples are not tested.
    correction : str or None, default "fdr_bh"
        As for :class:`MultiTaxonTester`. All pairs are one family.
    alpha : float, default 0.05
        The level at which a q-value is significant.
    max_pvalue : float, optional
        Keep only the pairs with at most this p-value, to save memory. Q-values are still over all pairs.
    n_jobs : int, optional
        The number of threads. It changes no result.
    progress : bool or "auto", default "auto"
        Whether to show a progress bar. ``"auto"`` shows one after three seconds.

    Attributes
    ----------
    pvalues_, qvalues_, zscores_ : DataFrame
        Variables × taxa, with NaN for a pair that was not tested or kept. A z-score is the z-score
        of the p-value, and is positive where the taxon rises with the variable. With `max_pvalue`, only
        the variables with a kept pair have a row.
    pairs_ : DataFrame
        The same three numbers, with a row for each pair that was tested and kept.
    n_tested_ : int
        The number of pairs in the corrected family.
    variables_ : DataFrame
        For each variable, its ``status`` and ``n_samples``, the ``level`` and ``reference`` if it has two
        named levels, and the ``depth_quantile`` to which samples were thinned: 1 if they were not.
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
            The variables: samples × numbers or two-level columns, with NaN for gaps. It may be sparse, backed
            or a Dask array, and is matched by ID where both tables have IDs. It is not copied, and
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
        settings = self._settings()
        if (y is None) == (variables is None):
            given = "the target y is None" if y is None else "`variables`, its other name, was passed too"
            raise ValueError(f"A scan requires y to be passed, but {given}. It is the table of variables.")
        with each_warning_once(), one_blas_thread():
            scan = read_scan(settings, X, variables if y is None else y, metadata)
            outcome = run_scan(scan, settings)
            _check_outcome(outcome, scan.variables.names, self.max_pvalue)
        validate_data(self, scan.header, skip_check_array=True)
        self._scan = scan
        self._survey = outcome.survey
        self._pairs = outcome.pairs
        self.n_tested_ = outcome.pairs.n_tested
        self.correction_ = self.correction
        self.alpha_ = self.alpha
        self.design_ = with_account(scan, outcome, learnt=settings.estimator.weights is None)
        self.variables_ = _describe_variables(scan.variables, outcome)
        self.taxa_ = scan.taxa.copy()
        self.taxa_.loc[(self.taxa_["status"] == OK) & (outcome.tests_per_taxon == 0), "status"] = TOO_FEW
        self.taxon_names_ = self.taxa_["name"]
        return self

    def _settings(self) -> Any:
        """The parameters of a table's tester that reads the study in the same way."""
        parameters = self.get_params(deep=False)
        limit = parameters.pop("max_pvalue")
        tester = MultiTaxonTester(variable=STAND_IN, **parameters)
        tester._check_parameters()
        if self.estimator is not None and type(self.estimator) is not OmnibusTester:
            raise ValueError(
                f"A scan has only the omnibus test, so `estimator` cannot be {self.estimator!r}."
            )
        if self.normalization == "reference":
            raise ValueError(
                f"{option('normalization', 'reference')} chooses its taxa for one variable, so a scan cannot "
                "use it. Test the variables that the scan finds."
            )
        if pd.api.types.is_list_like(self.rank) and len(self.rank or ()) > 1:
            raise ValueError(
                f"A scan tests one rank at a time, but {option('rank')} names {listed(self.rank or ())}."
            )
        if limit is not None:
            check_number("max_pvalue", limit, lambda v: 0 < v <= 1, "above 0 and at most 1")
            if self.correction not in WITHOUT_ALL:
                raise ValueError(
                    f"{option('correction', self.correction)} needs every p-value, so it cannot go with "
                    f"{option('max_pvalue')}. Use 'fdr_bh' or 'bonferroni'."
                )
        settings = settled(tester)
        check_weights(settings.estimator.weights, COMPONENTS)
        settings.max_pvalue = limit
        return settings

    @property
    def pvalues_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return self._frame(self._pairs.pvalues)

    @property
    def qvalues_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return self._frame(self._pairs.qvalues)

    @property
    def zscores_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return self._frame(self._pairs.zscores)

    @property
    def pairs_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return self._rows(self._pairs.places_of(np.flatnonzero(~np.isnan(self._pairs.pvalues))))

    def _frame(self, values: Floats) -> pd.DataFrame:
        names = self.variables_.index
        taxa = self.taxa_.index
        if self._pairs.places is None:
            return pd.DataFrame(values.reshape(len(names), len(taxa)), names, taxa, copy=False)
        variables, columns = np.divmod(self._pairs.places, len(taxa))
        kept, rows = np.unique(variables, return_inverse=True)
        dense = np.full((len(kept), len(taxa)), np.nan)
        dense[rows, columns] = values
        return pd.DataFrame(dense, names[kept], taxa, copy=False)

    def _rows(self, places: Ints) -> pd.DataFrame:
        pairs = self._pairs
        variables, taxa = np.divmod(places, len(self.taxa_))
        positions = pairs.positions_of(places)
        kept = positions >= 0
        rows = pd.DataFrame({"variable": self.variables_.index[variables], "taxon": self.taxa_.index[taxa]})
        for name, values in {
            "zscore": pairs.zscores,
            "pvalue": pairs.pvalues,
            "qvalue": pairs.qvalues,
        }.items():
            column = np.full(len(places), np.nan)
            column[kept] = values[positions[kept]]
            rows[name] = column
        return rows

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
            A row per pair. Its ``direction``, ``effect`` and interval are those that
            :class:`MultiTaxonTester` gives for that variable: per unit, or for its second level.
        """
        check_is_fitted(self)
        if pairs is not None:
            return self._table(self._places(pairs), effects)
        return self._table(self._strongest(np.flatnonzero(self._pairs.qvalues <= self.alpha_)), effects)

    def _strongest(self, positions: Ints) -> Ints:
        return self._pairs.places_of(positions[np.argsort(self._pairs.pvalues[positions], kind="stable")])

    def _places(self, pairs: Any) -> Ints:
        pairs = list(
            pairs[["variable", "taxon"]].itertuples(index=False) if isinstance(pairs, pd.DataFrame) else pairs
        )
        if not all(pd.api.types.is_list_like(pair) and len(pair) == 2 for pair in pairs):
            raise ValueError("`pairs` must be a list of pairs, as in [('butyrate', 'Roseburia')].")
        variables = _positions([pair[0] for pair in pairs], self.variables_.index, "variable", "variables")
        # A taxon is known by its ID, or by the name that the summary and the plots show.
        ids = dict(zip(self.taxon_names_, self.taxa_.index, strict=True))
        wanted = [taxon if taxon in self.taxa_.index else ids.get(taxon, taxon) for _, taxon in pairs]
        return variables * len(self.taxa_) + _positions(wanted, self.taxa_.index, "taxon", "taxa")

    def _table(self, places: Ints, effects: bool) -> pd.DataFrame:
        variables, taxa = np.divmod(places, len(self.taxa_))
        table = self._rows(places)
        table.insert(2, "name", self.taxon_names_.to_numpy()[taxa])
        table["significant"] = table["qvalue"] <= self.alpha_
        if effects:
            with one_blas_thread():
                table = table.join(estimate_pairs(self._scan, self._survey, variables, taxa, self))
        if self._scan.variables.levels:
            for column in ("level", "reference"):
                table[column] = self.variables_[column].to_numpy()[variables]
        table["n_samples"] = self._survey.n_samples[variables]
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
        pvalues = self._pairs.pvalues
        last = min(top, len(pvalues)) - 1
        cut = np.nan_to_num(np.partition(pvalues, last)[last], nan=1.0) if last >= 0 else -1.0
        return ScanSummary(
            design=self.design_,
            variables=describe_tested(self.variables_["status"]),
            taxa=describe_tested(self.taxa_["status"]),
            n_tested=self.n_tested_,
            n_significant=int(np.count_nonzero(self._pairs.qvalues <= self.alpha_)),
            correction=describe_level(self.correction_, self.alpha_),
            top=self._table(self._strongest(np.flatnonzero(pvalues <= cut))[:top], effects=True),
        )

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
        "status": outcome.survey.status,
        "n_samples": outcome.survey.n_samples,
        "depth_quantile": outcome.ceilings,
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


def _check_outcome(outcome: Outcome, names: pd.Index, limit: float | None) -> None:
    status = outcome.survey.status
    reasons = [f"{reason}: {listed(names[status == reason])}" for reason in pd.unique(status[status != OK])]
    why = "; ".join([*reasons, *outcome.errors[:1]])
    if not outcome.pairs.n_tested:
        raise ValueError(f"No variable could be tested ({why}).")
    if reasons:
        warn(f"Left out {counted(int((status != OK).sum()), 'variable')} ({why}).")
    if outcome.pairs.lost_hits:
        warn(f"Some significant pairs have a p-value over {option('max_pvalue', limit)}, and were not kept.")
