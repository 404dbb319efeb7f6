"""A run's families, in the order in which the report and the terminal list them."""

from collections.abc import Mapping, Sequence

from anndata import AnnData

from skda._results.family import Family
from skda._results.names import Label, Labels, short_names, taxon_labels
from skda._results.overview import main_analyses
from skda._results.results import Results


def check_labels(adata: AnnData, labels: Labels) -> None:
    """Refuse a column that the taxa do not have."""
    taxon_labels(adata.var.head(1), labels)


def label_taxa(results: Results, labels: Labels) -> dict[str, list[Label]]:
    """By rank. Taxa that were summed have lost the input's columns, and keep their rank's names."""
    by_rank = {}
    for rank in results.ranks or [""]:
        taxa = results.taxonomy(rank or None)
        is_lost = isinstance(labels, str) and labels not in taxa
        by_rank[rank] = taxon_labels(taxa, None if is_lost else labels, cut=str)
    return by_rank


def read_families(results: Results, labels: Mapping[str, Sequence[Label]] | None = None) -> list[Family]:
    """A variable's test for any difference stands before its contrasts."""
    if labels:
        names = {rank: list(map(str, of_rank)) for rank, of_rank in labels.items()}
    else:
        names = {rank: short_names(results.taxonomy(rank or None), cut=str) for rank in results.ranks or [""]}
    families = []
    for analysis in main_analyses(results):
        places = [f"{results.by} {analysis.subset}"] if analysis.subset else []
        if len(names) > 1:
            places.append(f"by {analysis.rank}")
        overall = Family(analysis, None, results.alpha, ", ".join(places), names[analysis.rank])
        if len(analysis.contrasts) > 1:
            families.append(overall)
        families += overall.by_contrast()
    return families
