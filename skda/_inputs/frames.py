"""Data frames of other libraries, such as polars and pyarrow, through narwhals."""

from typing import Any

import pandas as pd


def is_foreign_frame(X: Any) -> bool:
    if not hasattr(type(X), "schema"):
        return False
    import narwhals

    return isinstance(narwhals.from_native(X, pass_through=True), narwhals.DataFrame | narwhals.LazyFrame)


def _eager(X: Any) -> Any:
    import narwhals

    frame = narwhals.from_native(X)
    return frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame


def as_pandas(X: Any) -> pd.DataFrame:
    """Convert to pandas. These frames have no index, so a first column of text is taken as the sample IDs."""
    eager = _eager(X)
    frame = pd.DataFrame({name: eager[name].to_numpy() for name in eager.columns})
    has_ids = frame.shape[1] > 1 and pd.api.types.infer_dtype(frame.iloc[:, 0]) == "string"
    return frame.set_index(frame.columns[0]) if has_ids else frame


def like_foreign(X: Any, frame: pd.DataFrame) -> Any:
    """`frame` in the library of X: the reverse of `as_pandas`."""
    import narwhals

    ids = {} if frame.index.name is None else {frame.index.name: frame.index.tolist()}
    columns = ids | {name: frame[name].to_numpy() for name in frame}
    return narwhals.from_dict(columns, backend=narwhals.get_native_namespace(_eager(X))).to_native()
