"""Results from any of the things that hold them: a tester, an AnnData or a table."""

from dataclasses import replace
from typing import Any

import pandas as pd
from anndata import AnnData

from skda._inputs.labels import label
from skda._methods.columns import level_column, levels_in
from skda._multi.tester import MultiTaxonTester, contrast_levels
from skda.pl._families import Family, Results

_MEDIAN = "log ratio of median abundance where present"


def read_results(source: Any, key: str = "skda", taxonomy: pd.DataFrame | None = None) -> Results:
    if isinstance(source, Results):
        found = source
    elif isinstance(source, MultiTaxonTester):
        found = _of_tester(source)
    elif isinstance(source, AnnData):
        found = _stored(source, key)
    elif isinstance(source, pd.DataFrame) and {"pvalue", "significant"} <= set(source.columns):
        found = _of_table(source.set_index("taxon") if "taxon" in source else source)
    else:
        raise TypeError(
            "Expected a fitted MultiTaxonTester, the DataFrame from its `test()` or `associations()`, or an "
            f"AnnData after `skda.tl.differential_abundance`, not this {type(source).__name__}."
        )
    return found if taxonomy is None else replace(found, annotations=taxonomy)


def _of_tester(tester: MultiTaxonTester) -> Results:
    table = tester.test()
    contrasts = {name: tester.test(name) for name in contrast_levels(tester)}
    families = _one_variable(table, contrasts, tester.design_.unit, tester.design_.variable)
    known: dict[str, Any] = {
        "presence_unit": tester.design_.presence_unit,
        "can_discover": tester.summary().can_discover,
    }
    return Results([replace(family, **known) for family in families], table)


def _stored(adata: AnnData, key: str) -> Results:
    if key not in adata.varm or key not in adata.uns:
        raise ValueError(f"The AnnData has no results under {key!r}. Run `skda.tl.differential_abundance`.")
    stored = adata.uns[key]
    pairs = zip(stored["contrast_levels"], stored["contrast_keys"], strict=True)
    contrasts = {str(name): adata.varm[place] for name, place in pairs}
    families = _one_variable(
        adata.varm[key], contrasts, stored["unit"], str(stored["params"].get("variable", ""))
    )
    return Results(families, adata.var)


def _of_table(table: pd.DataFrame) -> Results:
    """The table of an any-difference test has columns such as ``effect[LEVEL]`` for each level."""
    contrasts = {}
    for level in levels_in("effect", table):
        suffix = level_column("", level)
        own = [name for name in table if str(name).endswith(suffix)]
        contrasts[level] = table[own].rename(columns=lambda name, suffix=suffix: name.removesuffix(suffix))
    return Results(_one_variable(table, contrasts, _unit_of(table)), table)


def _unit_of(table: pd.DataFrame) -> str:
    """A bare table does not state its unit. In one of skda 0.1, a method with quantiles gave the median's."""
    is_first_version = "effect_status" in table and "direction" not in table
    return _MEDIAN if is_first_version and "quantile_0.5_pvalue" in table else "natural-log scale"


def _presence_unit(table: pd.DataFrame) -> str:
    if "presence_effect" not in table:
        return ""
    return (
        "shift in the outcome where present" if "abundance_pvalue" in table else "log odds ratio of presence"
    )


def _one_variable(
    table: pd.DataFrame, contrasts: dict[str, pd.DataFrame], unit: str, variable: str = ""
) -> list[Family]:
    level, reference = (
        next(iter(Family(table).text(name).map(label)), "") for name in ("level", "reference")
    )
    shared = Family(
        table, "", unit, _presence_unit(next(iter(contrasts.values()), table)), variable, reference=reference
    )
    families = [
        replace(shared, table=own, level=name, words=f"{name} against {reference}" if reference else name)
        for name, own in (contrasts or {level: table}).items()
    ]
    return [replace(shared, words="Any difference", overall=True), *families] if contrasts else families
