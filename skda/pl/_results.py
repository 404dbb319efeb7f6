"""Results from any of the things that hold them: a tester, an AnnData or a table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.utils.validation import check_is_fitted

from skda._inputs.sheet.labels import label
from skda._methods.columns import level_column, levels_in
from skda._multi.tester import MultiTaxonTester
from skda._results.summary import TableSummary
from skda.pl._families import Family, Results

_ANY_DIFFERENCE = "any difference"
_MEDIAN, _UNSTATED = "log ratio of median abundance where present", "natural-log scale"
_KEYS = ["rank", "variable", "level", "reference", "cohort", "comparison"]
_USUAL_ALPHA = 0.05


def read_results(source: Any, key: str = "skda", taxonomy: pd.DataFrame | None = None) -> Results:
    if isinstance(source, Results):
        found = source
    elif isinstance(source, MultiTaxonTester):
        found = read_tester(source, summaries_of(source))
    elif isinstance(source, AnnData):
        found = _stored(source, key)
    elif isinstance(source, pd.DataFrame) and {"taxon", *_KEYS} <= set(source.columns):
        found = _of_associations(source, _alpha_of(source))
    elif isinstance(source, pd.DataFrame) and {"pvalue", "significant"} <= set(source.columns):
        found = _of_wide_table(source.set_index("taxon") if "taxon" in source else source)
    else:
        raise TypeError(
            "Expected a fitted MultiTaxonTester, the DataFrame from its `test()` or `associations()`, or an "
            f"AnnData after `skda.tl.differential_abundance`, not this {type(source).__name__}."
        )
    return found if taxonomy is None else replace(found, annotations=taxonomy)


def summaries_of(tester: MultiTaxonTester) -> dict[tuple[str, str], TableSummary]:
    """By variable and rank."""
    check_is_fitted(tester)
    pairs = product(tester.variables_, tester.ranks_ or [""])
    return {
        (variable, rank): tester.summary(variable=variable, rank=rank or None, top=0)
        for variable, rank in pairs
    }


def read_tester(tester: MultiTaxonTester, summaries: Mapping[tuple[str, str], TableSummary]) -> Results:
    families = []
    for family in _of_associations(tester.associations(), tester.alpha_).families:
        summary = summaries[family.variable, family.rank]
        units: dict[str, Any] = {"unit": summary.unit, "presence_unit": summary.design.presence_unit}
        families.append(replace(family, **units, can_discover=summary.can_discover))
    taxa = pd.concat([tester.taxonomy(rank or None) for rank in tester.ranks_ or [""]])
    return Results(families, taxa[~taxa.index.duplicated()])


def _stored(adata: AnnData, key: str) -> Results:
    if key not in adata.uns:
        raise ValueError(f"The AnnData has no results under {key!r}. Run `skda.tl.differential_abundance`.")
    stored = adata.uns[key]
    table = stored.get("associations")
    # Taxa may have been dropped or renamed since, which `varm` follows and a table in `uns` does not.
    if table is not None and (key not in adata.varm or adata.var_names.isin(table["taxon"]).all()):
        of_input = key in adata.varm
        found = _of_associations(
            table[table["taxon"].isin(adata.var_names)] if of_input else table, stored["params"]["alpha"]
        )
        units = dict(zip(stored["variables"], stored["units"], strict=True))
        families = [replace(family, unit=units[family.variable]) for family in found.families]
        return Results(families, adata.var if of_input else found.annotations)
    pairs = zip(stored["contrast_levels"], stored["contrast_keys"], strict=True)
    contrasts = {str(name): adata.varm[place] for name, place in pairs}
    return Results(_one_variable(adata.varm[key], contrasts, stored["unit"]), adata.var)


def _of_associations(table: pd.DataFrame, alpha: float) -> Results:
    """A table that was read from a file has NaN for an empty label, and may have numbers for others."""
    keys = {
        name: table[name].astype("category").map(label, na_action="ignore").astype(object).fillna("")
        for name in _KEYS
    }
    table = table.assign(**keys, taxon=table["taxon"].astype(object)).set_index("taxon").rename_axis(None)
    families = [
        family
        for _, rows in table.groupby(["rank", "variable"], sort=False)
        for family in _families(rows, alpha)
    ]
    return Results(families, table[~table.index.duplicated()])


def _families(rows: pd.DataFrame, alpha: float) -> Iterator[Family]:
    """Those of one variable at one rank."""
    contrasts = []
    for (level, reference, words), own in rows.groupby(["level", "reference", "comparison"], sort=False):
        cohorts = dict(list(own.groupby("cohort", sort=False)))
        table = cohorts.pop("") if "" in cohorts else cohorts.pop(next(iter(cohorts)))
        variable, rank = table["variable"].iloc[0], table["rank"].iloc[0]
        units = _UNSTATED, _presence_unit(table)
        contrasts.append(Family(table, words, *units, variable, rank, level, reference, cohorts=cohorts))
    first = contrasts[0]
    if len(contrasts) > 1 and first.numbers("variable_pvalue").notna().any():
        pvalues, qvalues = first.numbers("variable_pvalue"), first.numbers("variable_qvalue")
        overall = {
            "pvalue": pvalues,
            "qvalue": qvalues,
            "significant": qvalues <= alpha,
            "prevalence": first.numbers("prevalence"),
        }
        yield replace(
            first, table=pd.DataFrame(overall), words=_ANY_DIFFERENCE, level="", overall=True, cohorts={}
        )
    yield from contrasts


def _alpha_of(table: pd.DataFrame) -> float:
    """A bare table does not state its level: the usual one, unless its verdicts rule that out."""
    hit, qvalues = table["significant"].astype(bool), table["qvalue"]
    below = np.nextafter(np.nanmin([1.0, qvalues[~hit].min()]), 0)
    return float(np.nanmax([qvalues[hit].max(), min(_USUAL_ALPHA, below)]))


def _of_wide_table(table: pd.DataFrame) -> Results:
    """The table of an any-difference test has columns such as ``effect[LEVEL]`` for each level."""
    if table.index.has_duplicates:
        raise ValueError(
            "This table has several rows for a taxon. Plot `associations()` or associations.tsv."
        )
    contrasts = {}
    for level in levels_in("effect", table):
        suffix = level_column("", level)
        own = {name: name.removesuffix(suffix) for name in table if str(name).endswith(suffix)}
        contrasts[level] = table[list(own)].rename(columns=own)
    return Results(_one_variable(table, contrasts, _unit_of(table)), table)


def _unit_of(table: pd.DataFrame) -> str:
    """A bare table does not state its unit. In one of skda 0.1, a method with quantiles gave the median's."""
    is_first_version = "effect_status" in table and "direction" not in table
    return _MEDIAN if is_first_version and "quantile_0.5_pvalue" in table else _UNSTATED


def _presence_unit(table: pd.DataFrame) -> str:
    """Where no tester is at hand to say it. Only the Tobit model has a component named abundance."""
    if "presence_effect" not in table:
        return ""
    return (
        "shift in the outcome where present" if "abundance_pvalue" in table else "log odds ratio of presence"
    )


def _one_variable(table: pd.DataFrame, contrasts: Mapping[str, pd.DataFrame], unit: str) -> list[Family]:
    level, reference = (next(map(label, Family(table).text(name)), "") for name in ("level", "reference"))
    shared = Family(
        table, "", unit, _presence_unit(next(iter(contrasts.values()), table)), reference=reference
    )
    families = [
        replace(shared, table=own, level=name, words=f"{name} against {reference}" if reference else name)
        for name, own in (contrasts or {level: table}).items()
    ]
    return [replace(shared, words=_ANY_DIFFERENCE, overall=True), *families] if contrasts else families
