"""What a run found, in counts and in a sentence, for the top of the report and of the terminal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skda._arrays import Bools
from skda._messages import counted, joined
from skda._results.evidence import EFFECT, describe_evidence, leading_components
from skda._results.family import Family, variable_words
from skda._results.results import Results
from skda._results.words import describe_community, describe_level, describe_status
from skda.report._effects import context, effect_words, rounded

_SIDES = ("up", "down")
_DIRECTIONS = {"up": "higher", "down": "lower", "mixed": "mixed"}
_HAZARDS = {"up": "with a higher hazard", "down": "with a lower hazard", "mixed": "mixed"}


@dataclass(frozen=True)
class Hit:
    """`taxon` is its position in the family."""

    taxon: int
    name: str
    evidence: str


def count_directions(family: Family) -> str:
    """As in "12 higher and 3 lower"."""
    if family.overall:
        return ""
    counts = Counter(family.text("direction")[family.significant])
    names = _HAZARDS if family.is_survival else _DIRECTIONS
    return joined([f"{counts[key]:,} {words}" for key, words in names.items() if counts[key]])


def count_hits(family: Family) -> str:
    """The count or, where zero would mislead, the reason for it."""
    if not family.n_tested:
        statuses = Counter(family.text("status")).most_common(1)
        return f"no taxon could be tested: {describe_status(statuses[0][0])}"
    if not family.can_discover:
        return "so small a design cannot give a discovery"
    return f"{family.n_significant:,} of {counted(family.n_tested, 'taxon', 'taxa')} significant"


def community(family: Family) -> tuple[str, str]:
    """The verdict on the community as a whole, and its numbers. Both are empty if it was not tested."""
    pvalue, r2 = family.community
    if np.isnan(pvalue):
        return "", ""
    verdict = "differs" if pvalue <= family.alpha else "shows no clear difference"
    return verdict, describe_community(pvalue, r2)


def leading_hits(results: Results, family: Family, most: int) -> list[Hit]:
    """The first significant taxa or, where the design cannot give a discovery, the largest effects."""
    taxa = family.ranked
    if family.can_discover:
        taxa = taxa[family.significant[taxa]]
    letter = "p" if results.correction is None else "q"
    evidence = family.numbers("qvalue")
    return [
        Hit(int(taxon), family.names[taxon], f"{letter} = {rounded(evidence[taxon])}")
        for taxon in taxa[:most]
    ]


def rests_on_one_cohort(family: Family) -> Bools:
    """The hits whose p-value, with some cohort left out, misses the level even before any correction."""
    return family.significant & (family.numbers("worst_leave_one_out_pvalue") > family.alpha)


def describe_hit(family: Family, taxon: int) -> tuple[str, str]:
    """The evidence that made a hit, and what else a reader should know of it."""
    effect = effect_words(family, taxon)
    if family.overall or not family.significant[taxon]:
        return effect, ""
    lead = effect
    others = []
    if leading_components(family)[taxon] != EFFECT:
        lead = describe_evidence(family, taxon, intervals=False).first
        if effect:
            others.append(f"abundance {effect}" if family.is_ratio and not family.is_survival else effect)
    if family.text("direction")[taxon] == "mixed":
        others.append("mixed")
    if rests_on_one_cohort(family)[taxon]:
        others.append("rests on one cohort")
    return lead, "; ".join(others)


def _count_taxa(families: Sequence[Family], masks: Sequence[np.ndarray]) -> int:
    found = {
        (family.analysis.rank, taxon)
        for family, mask in zip(families, masks, strict=True)
        for taxon in np.flatnonzero(mask)
    }
    return len(found)


def _taxa_are(count: int) -> str:
    return {0: "No taxon is", 1: "1 taxon is"}.get(count, f"{count:,} taxa are")


def headline(results: Results, families: Sequence[Family]) -> str:
    level = describe_level(results.correction, results.alpha)
    if not any(family.can_discover for family in families):
        return (
            "In practice this design cannot give a discovery: it is too small. "
            "Taxa are ranked by the size of their effects, as leads only."
        )
    if len(families) == 1:
        return _one_family(families[0], level)
    n_hits = _count_taxa(families, [family.significant for family in families])
    comparisons = f"{'at least one' if n_hits else 'any'} of {len(families):,} comparisons"
    sentence = f"{_taxa_are(n_hits)} significant in {comparisons}, each {level}."
    if results.correction is None or not n_hits:
        return sentence
    contrasts = [family for family in families if not family.overall]
    together = [family.numbers("qvalue_all") <= results.alpha for family in contrasts]
    count = _count_taxa(contrasts, together)
    left = counted(count, "is", "are") if count else "none is"
    return f"{sentence} With all comparisons corrected together, {left}."


def _one_family(family: Family, level: str) -> str:
    rank = f" by {family.analysis.rank}" if family.analysis.rank else ""
    sentence = (
        f"{_taxa_are(family.n_significant)} significantly associated with {variable_words(family.analysis)}, "
        f"of {family.n_tested:,} tested{rank}, {level}."
    )
    counts = Counter(family.text("direction")[family.significant])
    if not family.is_ratio or not counts["up"] + counts["down"]:
        return sentence
    if family.is_survival:
        one, many, words, ending = "goes", "go", _HAZARDS, ""
    else:
        one, many, words, ending = "is", "are", _DIRECTIONS, f" {context(family)}"
    sides = [side for side in _SIDES if counts[side]]
    if counts[sides[0]] == family.n_significant:
        subject = f"It {one}" if family.n_significant == 1 else f"All {many}"
        return f"{sentence} {subject} {words[sides[0]]}{ending}."
    found = joined([f"{counted(counts[side], one, many)} {words[side]}" for side in sides])
    mixed = f"; {counted(counts['mixed'], 'is', 'are')} mixed" if counts["mixed"] else ""
    return f"{sentence} Of these, {found}{ending}{mixed}."
