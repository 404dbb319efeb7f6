"""Checks of constructor parameters, and the text that their docstrings share."""

import inspect
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

from skda._messages import check_choice
from skda._spelling import option

_T = TypeVar("_T", bound=type)

_SHARED = {
    "{design}": """variable : str, optional
        The tested column of ``X``, or a formula term such as ``"group:time"``. By default, the
        first column of an array or the only column of a frame.
    covariates : list of str, str or transformer, optional
        Names, a formula or a scikit-learn transformer. By default, all other columns of an
        array or frame, and none of an AnnData's.
    reference : str or dict, optional
        The level that others are compared with, or one for each column. By default, the first category.""",
    "{inference}": """inference : {"calibrated", "published"}, default "calibrated"
        ``"published"`` is the paper's own test, which makes false discoveries on real data.""",
    "{fitted}": """design_ : DesignSummary
        How the data were read, and what was dropped.""",
    "{params}": """params_ : DataFrame
        Every parameter of the fit with the variable, by ``part`` and ``term``: ``coef``, ``se``, ``ci_low``
        and ``ci_high``, per unit of the columns as given. NaN where the data do not determine it.""",
}


def documented(cls: _T) -> _T:
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "")
    for key, text in _SHARED.items():
        cls.__doc__ = cls.__doc__.replace(key, text.replace("\n    ", "\n"))
    return cls


def check_number(
    name: str, value: Any, valid: Callable[[Any], bool], wanted: str, whole: bool = False
) -> None:
    if not isinstance(value, Integral if whole else Real) or not valid(value):
        raise ValueError(f"{option(name)} must be {wanted}, not {value!r}.")


def check_weights(weights: Any, components: Collection[str] | None = None) -> None:
    if weights is None:
        return
    if not isinstance(weights, Mapping):
        raise ValueError(f"`weights` must map components to numbers, not {weights!r}.")
    for name, weight in weights.items():
        check_choice("weights", name, components or weights)
        check_number("weights", weight, lambda w: 0 <= w < float("inf"), "numbers of at least 0")
    check_number("weights", sum(weights.values()), lambda total: total > 0, "positive in sum")


def is_published(inference: str) -> bool:
    check_choice("inference", inference, ("calibrated", "published"))
    return inference == "published"
