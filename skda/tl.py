"""Tools that write to an AnnData, as scanpy's do."""

from typing import Any

from anndata import AnnData

from skda._multi.tester import MultiTaxonTester, contrast_levels

__all__ = ["differential_abundance"]


def differential_abundance(
    adata: AnnData,
    variable: str,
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
    variable : str
        The tested column of ``obs``, or a formula term.
    estimator : estimator, optional
        The test for one taxon. By default, :class:`~skda.OmnibusTester`.
    key_added : str, default "skda"
        The table of results goes to ``varm[key_added]``, and the parameters and summary to
        ``uns[key_added]``. With three or more levels, each level's contrast goes to the key of
        ``varm`` that ``uns[key_added]["contrast_keys"]`` gives.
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

    summary, levels = tester.summary(), contrast_levels(tester)
    keys = [f"{key}_{level}".replace("/", "∕") for level in levels]
    for stale in adata.uns.get(key, {}).get("contrast_keys", ()):
        adata.varm.pop(stale, None)
    for name, level in zip([key, *keys], [None, *levels], strict=True):
        adata.varm[name] = tester.test(level).rename(columns=lambda column: column.replace("/", "∕"))
    params = {
        name: _storable(value) for name, value in tester.get_params(deep=False).items() if value is not None
    }
    adata.uns[key] = {
        "version": __version__,
        "params": params | {"estimator": summary.method, "normalization": tester.design_.normalization},
        "summary": str(summary),
        "unit": summary.unit,
        "abundance": tester.design_.abundance,
        "n_tested": summary.n_tested,
        "contrast_levels": levels,
        "contrast_keys": keys,
    }


def _storable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [str(item) for item in value]
    return value if isinstance(value, str | int | float) else repr(value)
