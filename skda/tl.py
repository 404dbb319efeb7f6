"""Tools that write to an AnnData, as scanpy's do."""

from typing import Any

from anndata import AnnData

from skda._inputs.table.values import refuse_raw
from skda._multi.tester import MultiTaxonTester
from skda._results.stored import write

__all__ = ["differential_abundance"]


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

    :meth:`skda.Results.from_anndata` opens them again. With ``key="skda"``, scanpy's
    ``get.rank_genes_groups_df`` and ``pl.rank_genes_groups*`` show the first variable's. Their
    ``scores`` are the p-values' signed z-scores. Their ``logfoldchanges`` are the effects in base 2, or NaN
    where those are no fold changes, as for the Tobit model or a time to event.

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
        the long table of all variables, ranks, cohorts and subsets, and the layer
        ``key_added + "_abundance"`` has the abundances that were tested. Ranks' taxa are not those of
        ``var``, so with ``rank`` there is nothing in ``varm``, and their abundances are in ``obsm``.
        ``uns[key_added]["community"]`` is the table of the community test.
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
    refuse_raw(adata, options.pop("use_raw", False))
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
    write(adata, tester.results_, key)
