"""Results in an AnnData, in types that h5ad holds and that need no skda to be read."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skda._design.model.contrasts import Contrast
from skda._design.model.description import DesignSummary
from skda._inputs.metadata.labels import label
from skda._inputs.table.sums import Rank
from skda._inputs.table.values import Table, obs_of, var_of
from skda._results import tables
from skda._results.analysis import Analysis, Columns, as_frame
from skda._results.associations import stacked
from skda._results.for_scanpy import ranked_groups
from skda._results.json_values import from_json
from skda._results.results import Results

# Larger tables of abundances are stored in single precision.
_MOST_DOUBLES = 20_000_000
_ABOUT_RUN = ("alpha", "correction", "method", "version", "parameters", "untestable")


def _key(name: object) -> str:
    """h5ad would take a slash as a path."""
    return str(name).replace("/", "∕")


def write(adata: AnnData, results: Results, key: str = "skda") -> None:
    """Write to the AnnData that was fitted, in place of any earlier results."""
    first = results.analyses[0]
    of_var = results.sums[first.rank].groups is None
    levels = list(first.contrasts) if of_var and len(first.contrasts) > 1 else []
    places = {level: _key(f"{key}_{level}") for level in levels}
    frames = {key: first.table()} if of_var else {}
    frames |= {place: first.table(level) for level, place in places.items()}
    abundances = _layer(adata, results, key) if of_var else _tables_by_rank(adata, results, key)
    summary = results.summary()
    for_scanpy = ranked_groups(first)
    parameters = {"estimator": results.method, "normalization": first.design.normalization}
    stored = {
        **for_scanpy,
        "version": results.version,
        "params": {**results.parameters, **parameters, **for_scanpy["params"]},
        "summary": str(summary),
        "unit": first.design.unit,
        "abundance": first.design.abundance,
        "n_tested": summary.n_tested,
        "contrast_levels": levels,
        "contrast_keys": list(places.values()),
        "abundance_keys": list(abundances),
        "variables": results.variables,
        "units": [results.analysis(variable=name).design.unit for name in results.variables],
        "associations": results.associations().rename(columns=_key),
        "record": json.dumps(_record(results), default=lambda value: np.asarray(value).tolist()),
    }
    if any(analysis.community for analysis in results.analyses):
        stored["community"] = results.community_test()
    if several := [analysis for analysis in results.analyses if len(analysis.contrasts) > 1]:
        stored["any_difference"] = as_frame(stacked(list(map(_any_difference, several)))).rename(columns=_key)
    _remove(adata, key)
    adata.varm.update({place: frame.rename(columns=_key) for place, frame in frames.items()})
    (adata.layers if of_var else adata.obsm).update(abundances)
    adata.uns[key] = stored


def _any_difference(analysis: Analysis) -> Columns:
    taxa = np.array(list(map(str, analysis.taxa.index)), dtype=object)
    place = {name: np.full(len(taxa), getattr(analysis, name), object) for name in tables.PLACE}
    return {"taxon": taxa} | place | analysis.columns[None]


def summed_study(adata: AnnData, results: Results) -> AnnData:
    """The study summed to the one rank that was tested, with the results as those of its taxa."""
    (rank,) = results.sums.values()
    values = rank.sum(Table(adata, results.parameters.get("layer"))).matrix
    summed = AnnData(values, obs_of(adata).copy(), rank.annotations.copy(), uns=dict(adata.uns))
    summed.uns.pop("log1p", None)
    parameters = {name: value for name, value in results.parameters.items() if name != "layer"}
    sums = {rank.name: Rank(rank.name, rank.annotations)}
    write(summed, replace(results, parameters=parameters, input_taxa=rank.taxa, sums=sums))
    return summed


def _remove(adata: AnnData, key: str) -> None:
    earlier = adata.uns.get(key, {})
    for name in (key, *np.asarray(earlier.get("contrast_keys", ()))):
        adata.varm.pop(name, None)
    for name in np.asarray(earlier.get("abundance_keys", ())):
        (adata.obsm if name in adata.obsm else adata.layers).pop(name, None)


def _tables_by_rank(adata: AnnData, results: Results, key: str) -> dict[str, Any]:
    return {
        f"{key}_{rank}_abundance": results.abundances(adata, rank=rank).rename(columns=_key)
        for rank in results.ranks
    }


def _layer(adata: AnnData, results: Results, key: str) -> dict[str, Any]:
    """None is written for a table that is not in memory."""
    layer = results.parameters.get("layer")
    matrix = adata.X if layer is None else adata.layers[layer]
    if adata.isbacked or not (isinstance(matrix, np.ndarray) or sparse.issparse(matrix)):
        return {}
    divisors = results.divisors(adata)
    values: Any = sparse.csr_matrix(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
    values = values.astype(np.float64 if values.size <= _MOST_DOUBLES else np.float32)
    if sparse.issparse(values):
        values.data /= divisors.repeat(np.diff(values.indptr))
    else:
        values /= divisors[:, None]
    return {f"{key}_abundance": values}


def _record(results: Results) -> dict[str, Any]:
    """All that the tables do not hold."""
    analyses = [
        {
            "design": asdict(analysis.design),
            "rank": analysis.rank,
            "cohort": analysis.cohort,
            "subset": analysis.subset,
            "n_taxa": len(analysis.taxa),
            "annotations": list(map(str, analysis.taxa.columns)),
            "contrasts": [asdict(contrast) for contrast in analysis.contrasts.values()],
            "columns": [_types(analysis.columns[key]) for key in (*analysis.contrasts, None)],
            "n_samples": analysis.n_samples,
            "community": list(analysis.community.items()),
            "reference_taxa": analysis.reference_taxa,
        }
        for analysis in results.analyses
    ]
    return {name: getattr(results, name) for name in _ABOUT_RUN} | {"analyses": analyses}


def _types(columns: Columns) -> dict[str, str]:
    return {name: values.dtype.name for name, values in columns.items()}


def read(adata: AnnData, key: str) -> Results:
    if "version" not in adata.uns.get(key, {}):
        raise ValueError(f"The AnnData has no results under {key!r}. Run `skda.tl.differential_abundance`.")
    stored = {name: _in_memory(item) for name, item in adata.uns[key].items()}
    results = _from_record(stored) if "record" in stored else _from_tables(adata, key, stored)
    if key not in adata.varm:
        return results
    var = var_of(adata)
    if var.index.isin(results.analyses[0].taxa.index).all():
        return replace(results, analyses=[_of_taxa(analysis, var) for analysis in results.analyses])
    # The taxa have been renamed, which only `varm` follows.
    first = results.analyses[0]
    columns = _from_varm(adata, key, stored).columns
    return replace(results, analyses=[replace(first, taxa=var, columns=columns, qvalues_all={})])


def _in_memory(item: Any) -> Any:
    return item.to_memory() if hasattr(item, "to_memory") else item


def _of_taxa(analysis: Analysis, var: pd.DataFrame) -> Analysis:
    """Taxa may have been dropped or reordered since."""
    rows = analysis.taxa.index.get_indexer(var.index)
    columns = {
        key: {name: values[rows] for name, values in table.items()} for key, table in analysis.columns.items()
    }
    qvalues = {key: values[rows] for key, values in analysis.qvalues_all.items()}
    return replace(analysis, taxa=var, columns=columns, qvalues_all=qvalues)


def _typed(rows: pd.DataFrame, types: Mapping[str, str]) -> Columns:
    return {name: rows[_key(name)].to_numpy(dtype=kind) for name, kind in types.items()}


def _blocks(table: pd.DataFrame, by: list[str]) -> dict[Any, pd.DataFrame]:
    return dict(list(tables.by_taxon(table).groupby(by, sort=False)))


def _from_record(stored: Mapping[str, Any]) -> Results:
    record = json.loads(stored["record"])
    long = stored["associations"]
    if len(long) != sum(about["n_taxa"] * len(about["contrasts"]) for about in record["analyses"]):
        raise ValueError("Rows of the stored associations are missing. Open them with `Results.from_table`.")
    blocks = _blocks(long, [*tables.PLACE, "comparison"])
    if "any_difference" in stored:
        blocks |= _blocks(stored["any_difference"], tables.PLACE)
    analyses = [_restored_analysis(about, blocks) for about in record["analyses"]]
    return Results(analyses, **{name: record[name] for name in _ABOUT_RUN})


def _restored_analysis(about: Mapping[str, Any], blocks: Mapping[Any, pd.DataFrame]) -> Analysis:
    design = from_json(DesignSummary, about["design"])
    contrasts = {each["key"]: from_json(Contrast, each) for each in about["contrasts"]}
    place = tuple(map(label, (about["subset"], about["rank"], design.variable, about["cohort"])))
    frames = {key: blocks[*place, label(contrast.words)] for key, contrast in contrasts.items()}
    first = next(iter(frames.values()))
    frames[None] = blocks.get(place, first)
    frames = {key: rows.loc[first.index] for key, rows in frames.items()}
    return Analysis(
        design,
        rank=about["rank"],
        cohort=about["cohort"],
        subset=about["subset"],
        taxa=_annotations(first, about["annotations"]),
        contrasts=contrasts,
        columns={
            key: _typed(frames[key], types) for key, types in zip(frames, about["columns"], strict=True)
        },
        n_samples=about["n_samples"],
        qvalues_all={key: frames[key]["qvalue_all"].to_numpy() for key in contrasts},
        community={key: (pvalue, r2) for key, (pvalue, r2) in about["community"]},
        reference_taxa=pd.Index(about["reference_taxa"]),
    )


def _annotations(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """One that is named as a column of results has "taxon_" before its name."""
    stored = [_key(f"taxon_{name}" if f"taxon_{name}" in rows else name) for name in names]
    return rows[stored].set_axis(names, axis=1)


def _from_varm(adata: AnnData, key: str, stored: Mapping[str, Any]) -> Analysis:
    places = zip(stored["contrast_levels"], stored["contrast_keys"], strict=True)
    parts = {str(level): _in_memory(adata.varm[place]) for level, place in places}
    return tables.from_frames(tables.by_taxon(_in_memory(adata.varm[key])), parts)


def _from_tables(adata: AnnData, key: str, stored: Mapping[str, Any]) -> Results:
    """Versions 0.1 and 0.2 stored no record, and 0.1 no long table."""
    parameters = {name: np.asarray(value).tolist() for name, value in stored["params"].items()}
    if "associations" in stored:
        analyses = tables.read_table(stored["associations"], parameters["alpha"])
        units = dict(zip(stored["variables"], stored["units"], strict=True))
    else:
        analyses = [_from_varm(adata, key, stored)]
        units = {"": stored["unit"]}
    if key in adata.varm and var_of(adata).index.equals(analyses[0].taxa.index):
        whole = _from_varm(adata, key, stored).columns[None]
        analyses[0] = replace(analyses[0], columns={**analyses[0].columns, None: whole})

    def completed(analysis: Analysis) -> Analysis:
        design = replace(
            analysis.design,
            variable=analysis.variable or str(parameters.get("variable", "")),
            unit=units[analysis.variable],
            abundance=stored["abundance"],
            normalization=parameters["normalization"],
        )
        return replace(analysis, design=design)

    return Results(
        list(map(completed, analyses)),
        alpha=parameters["alpha"],
        correction=parameters.get("correction"),
        method=parameters["estimator"],
        version=stored["version"],
        parameters=parameters,
    )
