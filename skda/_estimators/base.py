"""What the one-taxon estimators share: a taxon is a batch of one."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skda._arrays import Floats
from skda._estimators.result import AssociationResult
from skda._inference.design import Design
from skda._inference.intervals import INTERVAL_COLUMNS
from skda._inputs.arguments import as_frame, is_labelled, match_each_other, per_sample, read_taxon
from skda._inputs.coding import label
from skda._inputs.messages import listed
from skda._inputs.model import Model
from skda._inputs.study import Study
from skda._methods.analysis import OVERALL
from skda._methods.columns import Method

ANY_LEVEL = "any"


def find_contrast(level: object, contrasts: list[str], reference: str | None) -> tuple[str, str]:
    """The key of a level's results, and the level that those results name."""
    contrasts = [name for name in contrasts if name != OVERALL]
    if level is None:
        return OVERALL, contrasts[0] if len(contrasts) == 1 else ANY_LEVEL
    wanted = label(level)
    found = [wanted] if wanted in contrasts else [name for name in contrasts if f"[T.{wanted}]" in name]
    if len(found) != 1:
        against = f", each against the reference {reference!r}" if reference is not None else ""
        raise ValueError(
            f"Unknown level {wanted!r}. The levels to test are {listed(contrasts, 50)}{against}."
        )
    return found[0], found[0]


def header(X: Any, frame: pd.DataFrame) -> Any:
    """What scikit-learn takes the number and names of features from."""
    return X if isinstance(X, pd.DataFrame) else frame if is_labelled(X) else frame.to_numpy()


class TaxonEstimator(BaseEstimator):
    __metadata_request__fit: ClassVar = {"subject": True, "depth": True}

    variable: Any
    covariates: Any
    reference: Any

    def _prepare(self, model: Model) -> Callable[[Design], Method]:
        """Check the parameters, and return what prepares this method for a design."""
        raise NotImplementedError

    def _unit(self, design: Design) -> str:
        """What `effect` measures."""
        return "log ratio of median abundance where present"

    def _is_calibrated(self) -> bool:
        return getattr(self, "inference", "calibrated") == "calibrated"

    def _parts(self) -> list[Any]:
        """The covariates of parts that have their own."""
        return []

    def _inspect(self, study: Study, values: Floats) -> None:
        """Set any fitted attributes that a table of results has no use for."""

    def fit(
        self, X: Any, y: Any, *, subject: Any = None, depth: Any = None, layer: str | None = None
    ) -> Self:
        """Fit one taxon.

        Parameters
        ----------
        X : DataFrame, Series, array or AnnData
            The tested variable and the covariates, a row per sample.
        y : Series, array or str
            The taxon's non-negative abundance or, for an AnnData, its name.
        subject : Series, array or str, optional
            Who gave each sample, or the column that says so.
        depth : Series, array or str, optional
            Each sample's total reads. Without it `y` is taken as already normalised, except that
            a taxon named in an AnnData is divided by the row sums.
        layer : str, optional
            The layer of an AnnData to read in place of its ``X``.

        Returns
        -------
        self
            The fitted estimator.
        """
        frame, labelled = as_frame(X), is_labelled(X)
        if not labelled:
            y, subject, depth = match_each_other(y=y, subject=subject, depth=depth)
        values, scale = read_taxon(X, y, frame, depth, layer)
        subjects = per_sample(subject, frame, "subject", labelled)
        model = self._model(X, frame, [name for name in (subject, depth) if isinstance(name, str)])
        prepare = self._prepare(model)
        study = Study(frame, model, subjects, scale)
        chunk = (values[study.rows] * study.factor)[None]
        results = study.analysis(prepare, self._is_calibrated())(chunk)
        study.summary.unit = self._unit(study.design)
        # Nothing is stored before this point, so that a refit that fails leaves the last fit whole.
        validate_data(self, header(X, frame), skip_check_array=True)
        self._results = {key: {name: v[0] for name, v in columns.items()} for key, columns in results.items()}
        self._depth_column = depth if isinstance(depth, str) else None
        self._layer, self._from_anndata, self.design_ = layer, isinstance(X, AnnData), study.summary
        with np.errstate(all="ignore"):
            self._inspect(study, chunk)
        return self

    def _model(self, X: Any, frame: pd.DataFrame, reserved: list[str]) -> Model:
        columns = [name for name in frame.columns if name not in reserved]
        variable, covariates = self.variable, self.covariates
        if variable is None:
            if len(columns) != 1 and not _unnamed(X):
                raise ValueError(
                    f"Name the tested column with `variable`. The columns are {listed(columns, 40)}."
                )
            variable = columns[0]
        others = columns if covariates is None and not isinstance(X, AnnData) else ()
        return Model(frame, variable, covariates, self.reference, self._parts(), reserved, others)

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
        key, name = find_contrast(level, list(self._results), self.design_.reference)
        row = self._results[key]
        components = {component: float(row[f"{component}_pvalue"]) for component in _components(row)}
        return AssociationResult(
            float(row["pvalue"]),
            **{column: float(row.get(column, np.nan)) for column in INTERVAL_COLUMNS},
            status=row["status"],
            components={component: p for component, p in components.items() if not np.isnan(p)},
            variable=self.design_.variable,
            level=name,
            reference=self.design_.reference,
            unit=self.design_.unit,
            driver=row["driver"] if isinstance(row.get("driver"), str) else None,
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
            A row per component, headed by what was compared. ``print(model.design_)`` and
            ``attrs["design"]`` give the unit, the coding, and the samples and subjects per level.
        """
        result = self.test(level)
        row = self._results[find_contrast(level, list(self._results), self.design_.reference)[0]]
        prefixes = {name: f"{name}_" for name in _components(row)} | {"overall": ""}
        columns = [*INTERVAL_COLUMNS, "pvalue"]
        values = [[row.get(prefix + column, np.nan) for column in columns] for prefix in prefixes.values()]
        table = pd.DataFrame(values, pd.Index(prefixes, name="component"), columns)
        return self._annotate(table, result)

    def _annotate(self, table: pd.DataFrame, result: AssociationResult) -> pd.DataFrame:
        table = table.assign(normalization=self.design_.normalization)
        against = "" if result.reference is None else f" against {result.reference}"
        table.columns.name = f"{result.variable if result.level == ANY_LEVEL else result.level}{against}"
        table.attrs = {"unit": result.unit, "level": result.level, "reference": result.reference}
        table.attrs |= {"status": result.status, "design": str(self.design_)}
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


def _components(row: dict[str, Any]) -> list[str]:
    return [
        name.removesuffix("_pvalue") for name in row if name.endswith("_pvalue") and name != "effect_pvalue"
    ]
