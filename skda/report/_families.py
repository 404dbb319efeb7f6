"""A run's families, in the order in which the report and the terminal list them."""

from skda._results.family import Family
from skda._results.names import short_names
from skda._results.overview import main_analyses
from skda._results.results import Results


def read_families(results: Results) -> list[Family]:
    """A variable's test for any difference stands before its contrasts."""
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
