"""Words for a whole run, whose analyses may differ by variable, subset and rank."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

from skda._design.model.description import DesignSummary
from skda._messages import counted, counted_units, joined
from skda._results.analysis import Analysis

if TYPE_CHECKING:
    from skda._results.results import Results

_MOST_NAMED = 6
_ROLES = ("variable", "subset", "rank")
#: The sets of roles by which analyses can be told apart, the smallest first.
_ROLE_SETS = [roles for size in (1, 2, 3) for roles in combinations(_ROLES, size)]


def main_analyses(results: "Results") -> list[Analysis]:
    """All but those of single cohorts."""
    return [analysis for analysis in results.analyses if not analysis.cohort]


def name_analysis(results: "Results", analysis: Analysis, roles: Sequence[str] = _ROLES) -> str:
    """As in "diet in site gut by genus"."""
    words = [analysis.variable] if "variable" in roles else []
    if "subset" in roles and analysis.subset:
        words.append(f"in {results.by} {analysis.subset}")
    if "rank" in roles and analysis.rank:
        words.append(f"by {analysis.rank}")
    return " ".join(words)


def said_once(results: "Results", say: Callable[[DesignSummary], Iterable[str]]) -> dict[str, str]:
    """Each distinct statement, with what it holds for, such as "for donor". That is empty if it is all."""
    analyses = main_analyses(results)
    holders: dict[str, list[Analysis]] = {}
    for analysis in analyses:
        for statement in dict.fromkeys(say(analysis.design)):
            holders.setdefault(statement, []).append(analysis)
    return {statement: _scope(results, members, analyses) for statement, members in holders.items()}


def _scope(results: "Results", members: Sequence[Analysis], analyses: Sequence[Analysis]) -> str:
    """Name the members by the fewest of variable, subset and rank that tell them from the others."""
    if len(members) == len(analyses):
        return ""
    for roles in _ROLE_SETS:
        names = dict.fromkeys(name_analysis(results, member, roles) for member in members)
        n_named = sum(name_analysis(results, analysis, roles) in names for analysis in analyses)
        if n_named == len(members):
            break
    words = joined(names, _MOST_NAMED)
    return f"for {words}" if "variable" in roles else words


def describe_samples(design: DesignSummary) -> str:
    """As in "48 samples from 12 mice (mouse_id) in 6 cages (cage_id)"."""
    counts = design.subject_columns
    if not counts and design.n_subjects < design.n_samples:
        counts = {design.subject: design.n_subjects}
    units = [counted_units(counts[column], column, name_column=True) for column in reversed(counts)]
    samples = counted(design.n_samples, "sample")
    return f"{samples} from {' in '.join(units)}" if units else samples


def adjustments(design: DesignSummary, variables: Sequence[str]) -> list[str]:
    """The covariates. If all of the run's other `variables` are among them, they are one item."""
    names = list(design.covariates)
    tested = [name for name in names if name in variables]
    if tested and len(tested) == len(variables) - 1:
        names = [name for name in names if name not in tested]
        names.append(f"the other tested {'variable' if len(tested) == 1 else 'variables'}")
    if design.baseline:
        names.append("the taxon at baseline")
    if design.taxon_covariates:
        names.append("the taxon in another table")
    return names
