"""What ``skda test`` prints: the answer, the study in a few lines, and the leading taxa."""

from collections.abc import Sequence

from skda._inputs.model.description import as_text
from skda._results.names import shorten
from skda._results.results import Results
from skda.report._effects import context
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
    paragraphs += [_describe_family(results, family, n_taxa) for family in shown]
    if len(families) > len(shown):
        paragraphs.append(f"The report has all {len(families):,} comparisons.")
    return "\n\n".join(paragraphs) + "\n"


def _describe_family(results: Results, family: Family, n_taxa: int) -> str:
    directions = count_directions(family)
    lines = [family.title, f"  {count_hits(family)}" + (f": {directions}" if directions else "")]
    hits = [] if family.overall else leading_hits(results, family, n_taxa)
    if hits:
        lines.append(f"  {'Leading taxa' if family.can_discover else 'Largest effects'}, {context(family)}:")
    rows = [(shorten(hit.name), hit.effect, hit.evidence) for hit in hits]
    return "\n".join([*lines, *(f"    {line}" for line in in_columns(rows))])


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
