"""The result of testing one taxon, and its summary."""

import math
from dataclasses import dataclass, field

import pandas as pd

from skda._design.model.description import DesignSummary
from skda._results.display import WIDTH, as_html, facts_as_text

_FIGURES = "{:.3g}".format


@dataclass(frozen=True, repr=False)
class AssociationResult:
    """One taxon's test.

    Attributes
    ----------
    pvalue : float
        NaN unless `status` is ``"ok"``.
    effect, se, ci_low, ci_high : float
        The signed effect on the natural-log scale, its standard error and its 95% interval. NaN
        for the any-difference test of several levels, or where the data do not determine it.
    status : str
        ``"ok"``, or why the taxon could not be tested.
    components : dict
        The p-value of each component that could be computed.
    variable, level, reference : str or None
        What was compared with what.
    unit : str or None
        What `effect` measures.
    driver : str or None
        The component that contributed most to an omnibus p-value.
    direction : str or None
        ``"up"`` or ``"down"`` overall, or ``"mixed"`` if the evidence is in spread or in parts that differ.
    effect_status : str
        ``"ok"``, ``"lower bound"``, ``"upper bound"``, ``"shrunk"``, or why there is no effect.
    mean_effect : float
        Beside the omnibus test's `effect`, the adjusted log ratio of plain means.
    prevalence, mean, n_present : dict
        For each level of a tested factor: the share of samples with the taxon, its mean share, and
        the number of samples with it.
    """

    pvalue: float
    effect: float = math.nan
    se: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    status: str = "ok"
    components: dict[str, float] = field(default_factory=dict)
    variable: str | None = None
    level: str | None = None
    reference: str | None = None
    unit: str | None = None
    driver: str | None = None
    direction: str | None = None
    effect_status: str = "ok"
    prevalence: dict[str, float] = field(default_factory=dict)
    mean: dict[str, float] = field(default_factory=dict)
    n_present: dict[str, int] = field(default_factory=dict)
    mean_effect: float = math.nan

    def __repr__(self) -> str:
        shown: list[str] = []
        if self.status != "ok":
            shown.append(f"status={self.status!r}")
        for name in ("pvalue", "effect", "ci_low", "ci_high"):
            if not math.isnan(value := getattr(self, name)):
                shown.append(f"{name}={value:.3g}")
        return f"{type(self).__name__}({', '.join(shown)})"


def describe_test(result: AssociationResult, design: DesignSummary, contrast: str | None) -> dict[str, str]:
    """The lines of a summary's header. Without the words of a `contrast`, the test is of any difference."""
    compared = contrast or "any difference"
    lines = {
        "Samples": design.describe_size(design.n_samples, design.n_subjects),
        "Comparison": compared if design.variable in compared.split() else f"{design.variable}: {compared}",
        "Covariates": ", ".join(design.covariates),
        "Effect": result.unit,
        "P-value": _FIGURES(result.pvalue) if result.status == "ok" else f"none ({result.status})",
        "Direction": result.direction,
    }
    return {heading: text for heading, text in lines.items() if text}


class ModelSummary(pd.DataFrame):
    """A DataFrame that is shown whole, under ``attrs["header"]``. Any frame made from it is a plain one."""

    def _shown(self) -> tuple[list[tuple[str, str]], pd.DataFrame, list[tuple[str, str]]]:
        """The header, the table, and as its footnotes the columns of text that hold one value."""
        table = pd.DataFrame(self).rename_axis(index=None, columns=None)
        if {"effect", "se"} <= set(table):  # breaking ties leaves a trace in an effect of 0
            table = table.assign(effect=table["effect"].mask(table["effect"].abs() < 1e-6 * table["se"], 0.0))
        texts = table.select_dtypes(exclude="number")
        notes = [(name, str(texts[name].iloc[0])) for name in texts if texts[name].nunique(dropna=False) == 1]
        return list(self.attrs.get("header", {}).items()), table.drop(columns=list(dict(notes))), notes

    def __repr__(self) -> str:
        header, table, notes = self._shown()
        above = facts_as_text(header).splitlines()
        body = table.to_string(float_format=_FIGURES, na_rep="", line_width=WIDTH, col_space=8).splitlines()
        width = min(WIDTH, max(map(len, [*above, *body])))
        thick, thin = "=" * width, "-" * width
        return "\n".join([thick, *above, thin, *map(str.rstrip, body), thick, facts_as_text(notes)]).rstrip()

    def _repr_html_(self) -> str:
        header, table, notes = self._shown()
        rows = [[name, *map(_cell, values)] for name, *values in table.itertuples()]
        return f"<div>{as_html([*header, *notes])}{as_html(rows, ['', *table.columns])}</div>"


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if math.isnan(value) else _FIGURES(value)
