"""What ``skda test`` prints: the answer, the study in a few lines, and the leading taxa."""

from collections.abc import Sequence

from skda._inputs.model.description import as_text
from skda._results.names import shorten
from skda._results.results import Results
from skda.report._effects import context, is_ratio
from skda.report._families import Family, read_families
from skda.report._findings import count_directions, count_hits, headline, leading_hits, strongest
from skda.report._study import cautions, describe_study

_MOST_FAMILIES, _MOST_CAUTIONS = 20, 6
#: The comparisons share this many lines of taxa, but each gets a few.
_TAXON_LINES, _FEWEST_TAXA = 10, 3


def describe_run(results: Results) -> str:
    families = read_families(results)
    shown = strongest(families, _MOST_FAMILIES)
    n_taxa = max(_FEWEST_TAXA, _TAXON_LINES // len(shown))
    facts = [*describe_study(results), *(("Caution", text) for text in cautions(results)[:_MOST_CAUTIONS])]
    paragraphs = [headline(results, families), as_text(facts)]
    if len(families) > 1:
        paragraphs.append("\n".join(in_columns([(family.title, _count(family)) for family in shown])))
    paragraphs += filter(None, (_leading(results, family, n_taxa) for family in shown if not family.overall))
    if len(families) > len(shown):
        paragraphs.append(f"The report has all {len(families):,} comparisons.")
    return "\n\n".join(paragraphs) + "\n"


def _count(family: Family) -> str:
    return ": ".join(filter(None, [count_hits(family), count_directions(family)]))


def _leading(results: Results, family: Family, n_taxa: int) -> str:
    rows = [(shorten(hit.name), hit.effect, hit.evidence) for hit in leading_hits(results, family, n_taxa)]
    if not rows:
        return ""
    heading = f"{'Top hits' if family.can_discover else 'Largest effects'} for {family.title}"
    reading = f"Higher or lower {context(family)}" if is_ratio(family) else f"Effect {context(family)}"
    return "\n  ".join([f"{heading}. {reading}:", *in_columns(rows)])


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
