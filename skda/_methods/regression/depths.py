"""The depths of new samples, without which a prediction could not be in the units of the fitted y."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._arrays import Floats
from skda._design.model.arguments import amounts, is_labelled
from skda._design.model.study import Study
from skda._inputs.table.pseudocount import without_pseudocounts
from skda._inputs.table.scale import DepthSource
from skda._inputs.table.values import Table

#: Totals that differ by less than this are one total, rounded.
_ROUNDING = 1e-3


class Depths:
    """Where the depths came from at fit. Scorers and `cross_val_predict` pass nothing but X to `predict`."""

    def __init__(self, study: Study, layer: str | None) -> None:
        frame = study.samples.frame
        scale = study.samples.scale
        self.layer = layer
        self.were_used = scale.normalization != "none"
        self._are_row_sums = self.were_used and scale.source is not DepthSource.GIVEN
        self._had_pseudocounts = study.samples.pseudocounts is not None
        analysed = study.design.scale
        #: If y was not in reads, what it would be for the whole sample, such as 1 or 100.
        self.whole: float | None = None
        if not self.were_used or (analysed.to_reads != 1).any():
            self.whole = float(np.median(analysed.size_factor / analysed.to_reads))

        self.column = study.samples.depth_column or None
        if self.column is None and scale.source is DepthSource.GIVEN:
            self.column = _column_that_holds(frame, scale.size_factor)
        self._constant = None
        if np.allclose(analysed.size_factor, analysed.size_factor[0], rtol=_ROUNDING, atol=0):
            self._constant = float(analysed.size_factor.mean())
        # A sample of the fit is known again by its ID and its values together.
        used = {name for term in study.model.terms for name in term.columns}
        self._identifying = [name for name in frame.columns if name in used]
        self._has_ids = not isinstance(frame.index, pd.RangeIndex)
        if self.column is None and self._constant is None:
            self._at_fit = pd.Series(scale.size_factor, self._identities(frame))

    def _identities(self, frame: pd.DataFrame) -> np.ndarray:
        return pd.util.hash_pandas_object(frame[self._identifying]).to_numpy()

    def of(self, X: Any, frame: pd.DataFrame, depth: Any) -> Floats:
        """Each sample's size factor: `depth`, or else what gave it at fit."""
        given = amounts(self.column if depth is None else depth, frame, "depth", is_labelled(X))
        if given is not None:
            return given
        if self._are_row_sums and isinstance(X, AnnData):
            table = Table(X, self.layer)
            return (without_pseudocounts(table)[0] if self._had_pseudocounts else table).totals
        if self._constant is not None:
            return np.full(len(frame), self._constant)
        places = self._at_fit.index.get_indexer(self._identities(frame))
        if (places >= 0).all() and (self._has_ids or len(frame) == len(self._at_fit)):
            return self._at_fit.to_numpy()[places]
        raise ValueError(
            "The model was fitted with each sample's depth, and that of these samples is not known. Pass "
            "`depth`; depth=numpy.ones(len(X)) gives relative abundances. Scorers and cross_val_predict pass "
            "only X, even with metadata routing, so for them make the depth a column and give its name to "
            "fit: cross_val_predict(model, X.assign(reads=depth), y, params={'depth': 'reads'})."
        )

    def units(self, X: Any, frame: pd.DataFrame, depth: Any) -> Floats:
        """What turns each sample's relative abundance into the units of the fitted y."""
        return self.of(X, frame, depth) if self.whole is None else np.full(len(frame), self.whole)


def _column_that_holds(frame: pd.DataFrame, depths: Floats) -> str | None:
    for name, column in frame.items():
        is_numeric = column.dtype.kind in "iuf"
        if is_numeric and np.array_equal(column.to_numpy(float, na_value=np.nan), depths, equal_nan=True):
            return str(name)
    return None
