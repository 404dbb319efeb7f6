"""What the one-taxon estimators share: a taxon is fitted as a table of one column."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skda._arrays import Floats
from skda._design.design import Design
from skda._design.model.arguments import as_frame, is_labelled, match_each_other, named_column, read_taxon
from skda._design.model.contrasts import ANY_LEVEL, find_contrast
from skda._design.model.description import DesignSummary, with_units
from skda._design.model.effects import (
    HAZARD_OF_CARRIERS,
    HAZARD_PER_SD,
    ODDS_OF_PRESENCE,
    TYPICAL_FOLD_CHANGE,
    EffectUnit,
)
from skda._design.model.grouping import read_grouping
from skda._design.model.model import Model, find_references, read_variable
from skda._design.model.samples import Samples
from skda._design.model.study import Study
from skda._design.model.survival import SurvivalTerm
from skda._design.model.terms import Term
from skda._design.variables.survival import Survival
from skda._inference.intervals import INTERVAL_COLUMNS, Estimate
from skda._inputs.table.sums import Rank
from skda._inputs.table.values import Table
from skda._messages import check_choice, listed
from skda._results.account import with_account
from skda._results.one_taxon import AssociationResult, ModelSummary, describe_test
from skda._route.any_difference import by_contrast
from skda._route.comparison import Comparison, comparisons_of
from skda._route.findings import OK
from skda._route.jobs import Job, Source
from skda._route.method import Method
from skda._route.run import run_jobs
from skda._threads import one_blas_thread


def header(X: Any, frame: pd.DataFrame) -> Any:
    """What scikit-learn takes the number and names of features from."""
    return X if isinstance(X, pd.DataFrame) else frame if is_labelled(X) else frame.to_numpy()


def no_survival(estimator: Any) -> str:
    return (
        f"A time to event can be tested with the omnibus test, calibrated ZINQ-L or your own scores, but "
        f"not with this {type(estimator).__name__}: its model has no place for a censored time."
    )


class TaxonEstimator(BaseEstimator):
    __metadata_request__fit: ClassVar = {"subject": True, "depth": True, "strata": True}

    variable: Any
    covariates: Any
    reference: Any
    #: The model's name at the top of its summary. By default, the class's.
    _title: ClassVar[str] = ""
    #: False for a method whose own model is a regression on the variable, or of it.
    _tests_survival: ClassVar[bool] = True

    def _prepare(self, model: Model) -> Callable[[Design], Method]:
        """Check the parameters, and return what prepares this method for a design."""
        raise NotImplementedError

    def _effect_units(self, design: Design) -> tuple[EffectUnit, EffectUnit]:
        """What `effect` and `presence_effect` measure, unless the variable is a time to event."""
        return TYPICAL_FOLD_CHANGE, ODDS_OF_PRESENCE

    def _with_units(self, study: Study) -> DesignSummary:
        """The study's summary, with what this estimator's effects measure."""
        design = next(iter(study.designs().values()))
        if isinstance(design.variable, Survival):
            return with_units(study.summary, HAZARD_PER_SD, HAZARD_OF_CARRIERS)
        return with_units(study.summary, *self._effect_units(design))

    def _comparisons(self, study: Study, pooled: Study | None = None) -> list[Comparison]:
        prepare = self._prepare(study.model)
        is_survival = isinstance(study.model.tested, SurvivalTerm)
        if is_survival and not (self._tests_survival and self._is_calibrated()):
            raise ValueError(no_survival(self))
        return comparisons_of(study, prepare, self._is_calibrated(), pooled)

    def _is_batched(self) -> bool:
        """False for a subclass with a `fit` or `test` of its own, which a table must then call."""
        return type(self).fit is TaxonEstimator.fit and type(self).test is TaxonEstimator.test

    def _is_calibrated(self) -> bool:
        return getattr(self, "inference", "calibrated") == "calibrated"

    def _parts(self) -> list[Any]:
        """The covariates of parts that have their own."""
        return []

    def _inspect(
        self, study: Study, comparisons: Sequence[Comparison], values: Floats, layer: str | None
    ) -> None:
        """Set any fitted attributes that a table of results has no use for."""

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        subject: Any = None,
        depth: Any = None,
        layer: str | None = None,
        strata: Any = None,
        within_subjects: bool | str = "auto",
    ) -> Self:
        """Fit one taxon.

        Parameters
        ----------
        X : DataFrame, Series, array or AnnData
            The tested variable and the covariates, a row per sample.
        y : Series, array or str
            The taxon's non-negative abundance or, for an AnnData, its name.
        subject : Series, array, str or list of str, optional
            Who gave each sample, the column that says so, or the columns of nested units.
        depth : Series, array or str, optional
            Each sample's total reads. Without it `y` is taken as already normalised, except that
            a taxon named in an AnnData is divided by the row sums.
        layer : str, optional
            The layer of an AnnData to read in place of its ``X``.
        strata : Series, array, str or list of str, optional
            The blocks within which samples are compared.
        within_subjects : "auto" or bool, default "auto"
            Whether each subject is compared only with itself, as for :class:`MultiTaxonTester`.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_choice("within_subjects", within_subjects, ("auto", True, False))
        frame = as_frame(X)
        labelled = is_labelled(X)
        if not labelled:
            y, subject, depth, strata = match_each_other(y=y, subject=subject, depth=depth, strata=strata)
        values, scale, contents, common, pseudocounts = read_taxon(X, y, frame, depth, layer)
        grouping = read_grouping(frame, subject, strata, labelled=labelled)
        named = [*grouping.factors, *([depth] if isinstance(depth, str) else [])]
        model = self._model(X, frame, [name for name in named if name in frame])
        rows = np.arange(len(frame))
        depth_column = named_column(depth, frame, "depth")
        samples = Samples(frame, grouping, scale, contents, common, rows, depth_column=depth_column)
        study = Study(replace(samples, within_subjects=within_subjects, pseudocounts=pseudocounts), model)
        table = Table(values[:, None])
        source = Source(table, Rank("", pd.DataFrame(index=table.taxa)), study.samples, [study])
        with one_blas_thread():
            comparisons = self._comparisons(study)
            found = run_jobs([Job(source, study, comparison) for comparison in comparisons])
        findings = by_contrast(comparisons, list(found.values()))
        summary = with_account(self._with_units(study), comparisons, int(findings[None].status[0] == OK))
        # Nothing is stored before this point, so that a refit that fails leaves the last fit whole.
        validate_data(self, header(X, frame), skip_check_array=True)
        self._findings = findings
        self._groups = {level: source.counts[study][level] for level in study.groups}
        self._contrasts = study.contrasts
        self._taxon = y if isinstance(y, str) else getattr(y, "name", None)
        self._from_anndata = isinstance(X, AnnData)
        self.design_ = summary
        with np.errstate(all="ignore"):
            self._inspect(study, comparisons, values, layer)
        return self

    def _model(self, X: Any, frame: pd.DataFrame, reserved: list[str]) -> Model:
        columns = [name for name in frame.columns if name not in reserved]
        variable = self.variable
        covariates = self.covariates
        if variable is None:
            if len(columns) != 1 and not _unnamed(X):
                raise ValueError(
                    f"Name the tested column with `variable`. The columns are {listed(columns, 40)}."
                )
            variable = columns[0]
        variable = read_variable(variable, list(frame.columns))
        rest = columns if covariates is None and not isinstance(X, AnnData) else ()
        others = [Term(name, (name,)) for name in rest if name not in variable.term.columns]
        references = find_references(frame, self.reference, [variable.term])
        return Model(frame, variable, covariates, references, self._parts(), reserved, others)

    def test(self, level: object = None) -> AssociationResult:
        """Return the test of the variable.

        Parameters
        ----------
        level : str, optional
            One level to compare with the reference. By default a factor of three or more levels
            is tested for any difference.

        Returns
        -------
        AssociationResult
            The p-value, effect and interval.
        """
        check_is_fitted(self)
        contrast = find_contrast(level, self._contrasts)
        found = self._findings[None if contrast is None else contrast.key]
        components = {
            component: float(estimate.pvalue[0]) for component, estimate in found.components.items()
        }
        return AssociationResult(
            float(found.pvalue[0]),
            *_interval(found.main),
            status=found.status[0],
            components={component: p for component, p in components.items() if not np.isnan(p)},
            variable=self.design_.variable,
            level=ANY_LEVEL if contrast is None else contrast.level,
            reference=self.design_.reference,
            unit=self.design_.unit,
            driver=_text(found.driver),
            direction=_text(found.direction),
            effect_status=found.effect_status()[0],
            mean_effect=np.nan if found.mean_effect is None else float(found.mean_effect[0]),
            prevalence={level: float(group.prevalence[0]) for level, group in self._groups.items()},
            mean={level: float(group.mean[0]) for level, group in self._groups.items()},
            n_present={level: int(group.n_present[0]) for level, group in self._groups.items()},
        )

    def summary(self, level: object = None) -> pd.DataFrame:
        """Return each component's effect, interval and p-value, and then the overall test's.

        Parameters
        ----------
        level : str, optional
            As for :meth:`test`.

        Returns
        -------
        DataFrame
            A row per component. It prints under a header with the model, the samples, the comparison and
            the p-value. ``print(model.design_)`` and ``attrs["design"]`` say more of how the data were read.
        """
        result = self.test(level)
        contrast = find_contrast(level, self._contrasts)
        key = None if contrast is None else contrast.key
        found = self._findings[key]
        rows = {
            name: [*_interval(estimate), estimate.pvalue[0]] for name, estimate in found.components.items()
        }
        for name, pvalue in self._combined_pvalues(key).items():
            rows[name] = [*_interval(None), pvalue]
        rows["overall"] = [*_interval(found.main), result.pvalue]
        table = pd.DataFrame(rows.values(), pd.Index(rows, name="component"), [*INTERVAL_COLUMNS, "pvalue"])
        return self._annotate(table, level)

    def _combined_pvalues(self, key: str | None) -> dict[str, float]:
        """For a method that can combine its components in several ways, each way's p-value of a contrast."""
        return {}

    def _annotate(self, table: pd.DataFrame, level: object) -> pd.DataFrame:
        result = self.test(level)
        table = ModelSummary(table.assign(normalization=self.design_.normalization))
        against = "" if result.reference is None else f" against {result.reference}"
        table.columns.name = f"{result.variable if result.level == ANY_LEVEL else result.level}{against}"
        table.attrs = {"unit": result.unit, "level": result.level, "reference": result.reference}
        table.attrs |= {"status": result.status, "direction": result.direction, "design": str(self.design_)}
        contrast = find_contrast(level, self._contrasts)
        table.attrs["header"] = {
            "Model": self._title or type(self).__name__,
            "Inference": "calibrated" if self._is_calibrated() else "published",
            **({} if self._taxon is None else {"Taxon": str(self._taxon)}),
            **describe_test(result, self.design_, None if contrast is None else contrast.words),
        }
        return table

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "design_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.positive_only = True
        tags.input_tags.allow_nan = True
        return tags


def _unnamed(X: Any) -> bool:
    """An array, or a frame that merely wraps one."""
    return isinstance(X.columns, pd.RangeIndex) if isinstance(X, pd.DataFrame) else not is_labelled(X)


def _interval(estimate: Estimate | None) -> tuple[float, float, float, float]:
    known = {} if estimate is None else estimate.interval()
    effect, se, low, high = (float(known[name][0]) if name in known else np.nan for name in INTERVAL_COLUMNS)
    return effect, se, low, high


def _text(values: np.ndarray | None) -> str | None:
    return values[0] if values is not None and isinstance(values[0], str) else None
