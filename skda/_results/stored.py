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
from skda._inputs.table.values import obs_of, var_of
from skda._results import migration, tables
from skda._results.analysis import Analysis, own_columns, row_key
from skda._results.associations import tabulate_any_difference
from skda._results.for_scanpy import ranked_groups
from skda._results.json_values import from_json
from skda._results.long_table import LongTable
from skda._results.results import Results

# Larger tables of abundances are stored in single precision.
_MOST_DOUBLES = 20_000_000
_ABOUT_RUN = ("alpha", "correction", "method", "version", "parameters", "untestable", "by", "layer")


def _h5ad_name(name: object) -> str:
    """h5ad would take a slash as a path."""
    return str(name).replace("/", "∕")


def write(adata: AnnData, results: Results, key: str = "skda") -> None:
    """Write to the AnnData that was fitted, in place of any earlier results under this key."""
    first = results.analyses[0]
    tests_var = results.sums[first.rank].groups is None  # the taxa were not summed to a rank
    levels = list(first.contrasts) if tests_var and len(first.contrasts) > 1 else []
    frames = {level: first.table(level) for level in (None, *levels)} if tests_var else {}
    abundances = _layer(adata, results, key) if tests_var else _tables_by_rank(adata, results, key)
    stored = _for_uns(results) | {"contrast_levels": levels, "contrast_keys": []}
    stored["abundance_keys"] = list(abundances)

    # The AnnData changes only once all of that has been made.
    _move_contrast_aside(adata, key)
    _remove(adata, key)
    adata.uns[key] = stored
    for level, frame in frames.items():
        name = key
        if level is not None:
            name = _unused_name(adata, _h5ad_name(f"{key}_{level}"))
            stored["contrast_keys"].append(name)
        adata.varm[name] = frame.rename(columns=_h5ad_name)
    (adata.layers if tests_var else adata.obsm).update(abundances)


def _for_uns(results: Results) -> dict[str, Any]:
    first = results.analyses[0]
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
        "variables": results.variables,
        "units": [results.analysis(variable=name).design.unit for name in results.variables],
        "associations": results.associations().rename(columns=_h5ad_name),
        "record": json.dumps(_record(results), default=lambda value: np.asarray(value).tolist()),
    }
    if any(analysis.community for analysis in results.analyses):
        stored["community"] = results.community_test()
    any_difference = tabulate_any_difference(results.analyses)
    if any_difference is not None:
        stored["any_difference"] = any_difference.rename(columns=_h5ad_name)
    return stored


def _record(results: Results) -> dict[str, Any]:
    """The facts beside the long table."""
    run = {name: getattr(results, name) for name in _ABOUT_RUN}
    return run | {"format": migration.FORMAT, "analyses": list(map(_record_of_analysis, results.analyses))}


def _record_of_analysis(analysis: Analysis) -> dict[str, Any]:
    groups = [own_columns(analysis, key) for key in (*analysis.contrasts, None)]
    return {
        "design": asdict(analysis.design),
        "rank": analysis.rank,
        "cohort": analysis.cohort,
        "subset": analysis.subset,
        "n_taxa": len(analysis.taxa),
        "annotations": list(map(str, analysis.taxa.columns)),
        "contrasts": [asdict(contrast) for contrast in analysis.contrasts.values()],
        "columns": [{name: values.dtype.name for name, values in group.items()} for group in groups],
        "n_samples": analysis.n_samples,
        "community": list(analysis.community.items()),
        "reference_taxa": analysis.reference_taxa,
    }


def _unused_name(adata: AnnData, name: str) -> str:
    """A name for `varm` that is neither there nor the key of another run."""
    while name in adata.varm or name in adata.uns:
        name += "_"
    return name


def _move_contrast_aside(adata: AnnData, key: str) -> None:
    """If ``varm[key]`` is a contrast of another run, give it another name, which that run then records."""
    for other_key, other in list(adata.uns.items()):
        if not isinstance(other, Mapping) or key not in adata.varm:
            continue
        names = np.asarray(other.get("contrast_keys", ())).tolist()
        if key in names:
            new_name = _unused_name(adata, key)
            adata.varm[new_name] = adata.varm.pop(key)
            names[names.index(key)] = new_name
            adata.uns[other_key] = {**other, "contrast_keys": names}


def _remove(adata: AnnData, key: str) -> None:
    earlier = adata.uns.get(key, {})
    for name in (key, *np.asarray(earlier.get("contrast_keys", ()))):
        adata.varm.pop(name, None)
    for name in np.asarray(earlier.get("abundance_keys", ())):
        (adata.obsm if name in adata.obsm else adata.layers).pop(name, None)


def _tables_by_rank(adata: AnnData, results: Results, key: str) -> dict[str, Any]:
    return {
        f"{key}_{rank}_abundance": results.abundances(adata, rank=rank).rename(columns=_h5ad_name)
        for rank in results.ranks
    }


def _layer(adata: AnnData, results: Results, key: str) -> dict[str, Any]:
    """None is written for a table that is not in memory."""
    matrix = adata.X if results.layer is None else adata.layers[results.layer]
    if adata.isbacked or not (isinstance(matrix, np.ndarray) or sparse.issparse(matrix)):
        return {}
    if results._pseudocounts:
        matrix = results._table(adata).matrix
    size_factors = results.divisors(adata)
    values: Any = sparse.csr_matrix(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
    values = values.astype(np.float64 if values.size <= _MOST_DOUBLES else np.float32)
    if sparse.issparse(values):
        values.data /= size_factors.repeat(np.diff(values.indptr))
    else:
        values /= size_factors[:, None]
    return {f"{key}_abundance": values}


def stored_abundances(adata: AnnData, key: str, rank: str, taxa: pd.Index) -> pd.DataFrame:
    """Samples × `taxa`, as they were tested. A sample that was not analysed has NaN."""
    if f"{key}_{rank}_abundance" in adata.obsm:
        return adata.obsm[f"{key}_{rank}_abundance"][taxa.map(_h5ad_name)].set_axis(taxa, axis=1)
    if f"{key}_abundance" not in adata.layers:
        raise ValueError(f"The AnnData lacks the layer '{key}_abundance'. Pass the fitted tester instead.")
    values = adata.layers[f"{key}_abundance"][:, adata.var_names.get_indexer(taxa)]
    return pd.DataFrame(values.toarray() if sparse.issparse(values) else values, adata.obs_names, taxa)


def summed_study(adata: AnnData, results: Results) -> AnnData:
    """The study summed to the one rank that was tested, with the results as those of its taxa."""
    (rank,) = results.sums.values()
    values = rank.sum(results._table(adata)).matrix
    summed = AnnData(values, obs_of(adata).copy(), rank.annotations.copy(), uns=dict(adata.uns))
    summed.uns.pop("log1p", None)
    parameters = {name: value for name, value in results.parameters.items() if name != "layer"}
    sums = {rank.name: Rank(rank.name, rank.annotations)}
    write(
        summed,
        replace(
            results, parameters=parameters, layer=None, input_taxa=rank.taxa, sums=sums, _pseudocounts=None
        ),
    )
    return summed


def read(adata: AnnData, key: str) -> Results:
    if "version" not in adata.uns.get(key, {}):
        raise ValueError(f"The AnnData has no results under {key!r}. Run `skda.tl.differential_abundance`.")
    stored = {name: _in_memory(item) for name, item in adata.uns[key].items()}
    varm = _tables_in_varm(adata, key, stored)
    long_table = LongTable()
    if "record" in stored:
        analyses, run = _read_with_record(stored, long_table)
    else:
        analyses, run = migration.read_without_record(stored, varm, long_table)
    if None in varm:
        analyses = _match_to_var(analyses, long_table, var_of(adata), varm)
    return Results(analyses, **run, _long_table=long_table)


def _in_memory(item: Any) -> Any:
    return item.to_memory() if hasattr(item, "to_memory") else item


def _tables_in_varm(adata: AnnData, key: str, stored: Mapping[str, Any]) -> dict[str | None, pd.DataFrame]:
    """Those of the first analysis, by each contrast's key and under None for the whole variable."""
    names: dict[str | None, str] = {None: key}
    levels = np.asarray(stored["contrast_levels"]).tolist()
    names.update(zip(levels, np.asarray(stored["contrast_keys"]).tolist(), strict=True))
    return {level: _in_memory(adata.varm[name]) for level, name in names.items() if name in adata.varm}


def _read_with_record(
    stored: Mapping[str, Any], long_table: LongTable
) -> tuple[list[Analysis], dict[str, Any]]:
    record = json.loads(stored["record"])
    migration.upgrade_record(record)
    n_rows = sum(facts["n_taxa"] * len(facts["contrasts"]) for facts in record["analyses"])
    if len(stored["associations"]) != n_rows:
        raise ValueError("Rows of the stored associations are missing. Open them with `Results.from_table`.")
    # The rows of an any-difference test have an empty comparison.
    frames: dict[Any, pd.DataFrame] = {}
    for name in stored.keys() & {"associations", "any_difference"}:
        table = tables.by_taxon(stored[name])
        frames.update(list(table.groupby([*tables.ANALYSIS_LABELS, "comparison"], sort=False)))
    analyses = [_read_analysis(facts, frames, long_table) for facts in record["analyses"]]
    return analyses, {name: record[name] for name in _ABOUT_RUN}


def _read_analysis(
    facts: Mapping[str, Any], frames: Mapping[Any, pd.DataFrame], long_table: LongTable
) -> Analysis:
    design = from_json(DesignSummary, facts["design"])
    contrasts = {each["key"]: from_json(Contrast, each) for each in facts["contrasts"]}
    labels = [label(name) for name in (facts["subset"], facts["rank"], design.variable, facts["cohort"])]
    by_contrast = {key: frames[*labels, label(contrast.words)] for key, contrast in contrasts.items()}
    if len(contrasts) > 1:
        by_contrast[None] = frames[*labels, ""]
    analysis = Analysis(
        design,
        rank=facts["rank"],
        cohort=facts["cohort"],
        subset=facts["subset"],
        taxa=_annotations(next(iter(by_contrast.values())), facts["annotations"]),
        contrasts=contrasts,
        n_samples=facts["n_samples"],
        community={key: (pvalue, r2) for key, (pvalue, r2) in facts["community"]},
        reference_taxa=pd.Index(facts["reference_taxa"]),
        _long_table=long_table,
    )
    for (key, frame), dtypes in zip(by_contrast.items(), facts["columns"], strict=False):
        if key is not None and not analysis.cohort:
            dtypes = {**dtypes, "qvalue_all": "float64"}
        rows = frame.loc[analysis.taxa.index]
        columns = {name: rows[_h5ad_name(name)].to_numpy(dtype=dtype) for name, dtype in dtypes.items()}
        long_table.groups[row_key(analysis, key)] = columns
    return analysis


def _annotations(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """One that is named as a column of results has "taxon_" before its name."""
    stored = [_h5ad_name(f"taxon_{name}" if f"taxon_{name}" in rows else name) for name in names]
    return rows[stored].set_axis(names, axis=1)


def _match_to_var(
    analyses: list[Analysis],
    long_table: LongTable,
    var: pd.DataFrame,
    varm: Mapping[str | None, pd.DataFrame],
) -> list[Analysis]:
    """Taxa may have been dropped, reordered or renamed since. `varm` follows them, and `uns` does not.

    A stored name may now be another taxon's, so names are trusted only if `varm` bears them out.
    """
    first = analyses[0]
    if tables.has_same_results(varm[None], first):
        for analysis in analyses:
            positions = analysis.taxa.index.get_indexer(var.index)
            for key in {row_key(analysis, contrast) for contrast in (*analysis.contrasts, None)}:
                rows = long_table.groups[key]
                long_table.groups[key] = {name: values[positions] for name, values in rows.items()}
        return [replace(analysis, taxa=var) for analysis in analyses]
    long_table.groups = {row_key(first, key): tables.columns_of(frame) for key, frame in varm.items()}
    return [replace(first, taxa=var)]
