"""A table of results from any of the things that hold one."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from anndata import AnnData

from skda._estimators.base import find_contrast
from skda._methods.columns import level_column, levels_in
from skda._multi.tester import MultiTaxonTester, contrast_levels
from skda.pl._names import short_names, shorten


@dataclass(frozen=True)
class Results:
    """`contrasts` has a table per level if `table` is the any-difference test, and is empty otherwise."""

    table: pd.DataFrame
    contrasts: dict[str, pd.DataFrame]
    unit: str
    annotations: pd.DataFrame

    def names(self, taxa: pd.Index) -> list[str]:
        return short_names(self.annotations.reindex(taxa))

    @property
    def title(self) -> str:
        """What was compared with what, if the variable has levels."""
        first = self.table.iloc[0]
        level, reference = first.get("level"), first.get("reference")
        if pd.isna(reference) or reference == "":
            return ""
        return f"{'Each level' if self.contrasts else shorten(level)} against {shorten(reference)}"


def presence_unit(table: pd.DataFrame) -> str:
    """What ``presence_effect`` measures. Only the Tobit model has a component named abundance."""
    return (
        "shift in the outcome where present" if "abundance_pvalue" in table else "log odds ratio of presence"
    )


def read_results(source: Any, level: object, key: str, taxonomy: pd.DataFrame | None = None) -> Results:
    if isinstance(source, MultiTaxonTester):
        table = source.test(level)
        levels = contrast_levels(source) if level is None else []
        contrasts, unit, known = {name: source.test(name) for name in levels}, source.design_.unit, table
    elif isinstance(source, AnnData):
        table, contrasts = _stored(source, level, key)
        unit, known = source.uns[key]["unit"], source.var
    elif isinstance(source, pd.DataFrame) and {"pvalue", "significant"} <= set(source.columns):
        if level is not None:
            raise ValueError("`level` needs a tester or an AnnData. Or pass `tester.test(level=...)`.")
        table, contrasts, unit, known = source, _level_effects(source), "natural-log scale", source
    else:
        raise TypeError(
            "Expected a fitted MultiTaxonTester, the DataFrame from its `test()`, or an AnnData after "
            f"`skda.tl.differential_abundance`, not this {type(source).__name__}."
        )
    return Results(table, contrasts, unit, known if taxonomy is None else taxonomy)


def _stored(adata: AnnData, level: object, key: str) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    if key not in adata.varm or key not in adata.uns:
        raise ValueError(f"The AnnData has no results under {key!r}. Run `skda.tl.differential_abundance`.")
    table, stored = adata.varm[key], adata.uns[key]
    pairs = zip(stored["contrast_levels"], stored["contrast_keys"], strict=True)
    contrasts = {str(name): adata.varm[place] for name, place in pairs}
    if level is None:
        return table, contrasts
    contrasts = contrasts or {table["level"].iloc[0]: table}
    return contrasts[find_contrast(level, list(contrasts), table["reference"].iloc[0] or None)[0]], {}


def _level_effects(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The table of an any-difference test holds each level's effect, though not its interval."""
    return {
        level: table[level_column("effect", level)].to_frame("effect") for level in levels_in("effect", table)
    }
