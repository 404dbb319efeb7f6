"""Tools that write to an AnnData, as scanpy's do."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from skda._inputs.table.values import Table
from skda._multi.tester import MultiTaxonTester, contrast_levels

__all__ = ["differential_abundance"]

# Larger tables of abundances are stored in single precision.
_MOST_DOUBLES = 20_000_000


def differential_abundance(
    adata: AnnData,
    variable: str | list[str],
    *,
    estimator: Any = None,
    key_added: str = "skda",
    copy: bool = False,
    **options: Any,
) -> AnnData | None:
    """Test every taxon, and store the results in the AnnData.

    Parameters
    ----------
    adata : AnnData
        Samples × taxa, with the metadata in ``obs``.
    variable : str or list of str
        The tested column of ``obs``, a formula term, or several of them.
    estimator : estimator, optional
        The test for one taxon. By default, :class:`~skda.OmnibusTester`.
    key_added : str, default "skda"
        The table of results goes to ``varm[key_added]``, and the parameters and summary to
        ``uns[key_added]``. With three or more levels, each level's contrast goes to the key of
        ``varm`` that ``uns[key_added]["contrast_keys"]`` gives. ``uns[key_added]["associations"]`` is
        the long table of all variables, ranks and cohorts, and the layer ``key_added + "_abundance"``
        has the abundances that were tested. Ranks' taxa are not those of ``var``, so with ``rank``
        there is nothing in ``varm``, and their abundances are in ``obsm``.
    copy : bool, default False
        Whether to write to a copy and return it.
    **options
        Other parameters of :class:`~skda.MultiTaxonTester`, such as ``subject`` and ``layer``.

    Returns
    -------
    AnnData or None
        The copy, if one was asked for.

    Examples
    --------
    >>> import skda
    >>> study = skda.datasets.make_demo_study()
    >>> skda.tl.differential_abundance(study, "group", subject="subject")
    >>> study.varm["skda"].columns[:3].tolist()
    ['pvalue', 'qvalue', 'significant']
    """
    if not isinstance(adata, AnnData):
        raise TypeError(
            f"Expected an AnnData, not {type(adata).__name__}. For other tables, use MultiTaxonTester."
        )
    if not key_added or "/" in key_added:
        raise ValueError(
            f"`key_added` must be a name without '/', which h5ad cannot store, not {key_added!r}."
        )
    tester = MultiTaxonTester(estimator, variable=variable, **options).fit(adata)
    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    store(adata, tester, key_added)
    return adata if copy else None


def store(adata: AnnData, tester: MultiTaxonTester, key: str = "skda") -> None:
    """Write a fitted tester's results to the AnnData that it was fitted on, replacing earlier ones."""
    from skda import __version__

    summary = tester.summary()
    abundances = _abundances(adata, tester, key)
    levels = [] if tester.ranks_ else contrast_levels(tester)
    keys = [_key(f"{key}_{level}") for level in levels]
    _remove(adata, key)
    for name, level in zip([] if tester.ranks_ else [key, *keys], [None, *levels], strict=False):
        adata.varm[name] = tester.test(level).rename(columns=_key)
    (adata.obsm if tester.ranks_ else adata.layers).update(abundances)
    adata.uns[key] = {
        "version": __version__,
        "params": dict(tester.results_.parameters)
        | {"estimator": summary.method, "normalization": tester.design_.normalization},
        "summary": str(summary),
        "unit": summary.unit,
        "abundance": tester.design_.abundance,
        "n_tested": summary.n_tested,
        "contrast_levels": levels,
        "contrast_keys": keys,
        "abundance_keys": list(abundances),
        "variables": tester.variables_,
        "units": [design.unit for design in tester.designs_.values()],
        "associations": tester.associations().rename(columns=_key),
    }


def _key(name: str) -> str:
    """h5ad would take a slash as a path."""
    return str(name).replace("/", "∕")


def _remove(adata: AnnData, key: str) -> None:
    earlier = adata.uns.get(key, {})
    for name in (key, *earlier.get("contrast_keys", ())):
        adata.varm.pop(name, None)
    for name in earlier.get("abundance_keys", ()):
        (adata.obsm if name in adata.obsm else adata.layers).pop(name, None)


def _abundances(adata: AnnData, tester: MultiTaxonTester, key: str) -> dict[str, Any]:
    """A table for each rank, or else one like the input, unless that is not in memory."""
    if tester.ranks_:
        frames: dict[str, pd.DataFrame] = {
            rank: tester.abundances(adata, rank=rank) for rank in tester.ranks_
        }
        return {f"{key}_{rank}_abundance": frame.rename(columns=_key) for rank, frame in frames.items()}
    table = Table(adata, tester.results_.parameters.get("layer"))
    divisors = tester.results_.divisors(table)
    if adata.isbacked or not (isinstance(table.matrix, np.ndarray) or sparse.issparse(table.matrix)):
        return {}
    values = table.in_memory()
    values = values.astype(np.float64 if values.size <= _MOST_DOUBLES else np.float32)
    if sparse.issparse(values):
        values.data /= divisors.repeat(np.diff(values.indptr))
    else:
        values /= divisors[:, None]
    return {f"{key}_abundance": values}
