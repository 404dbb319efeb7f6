"""What ``skda test`` prints: the answer, the study in a few lines, and the leading taxa."""

import math
from collections.abc import Sequence

from skda._design.model.description import as_text
from skda._design.model.facts import Topic
from skda._results.decisions import list_decisions
from skda._results.display import wrapped
from skda._results.evidence import describe_evidence, describe_reading, explain_intervals
from skda._results.family import Family, strongest
from skda._results.names import shorten
from skda._results.results import Results
from skda.report._families import read_families
from skda.report._findings import community, count_directions, count_hits, headline, leading_hits
from skda.report._study import cautions, describe_study

_MOST_COUNTS = 20
_MOST_LISTS = 6
_MOST_CAUTIONS = 6
_MOST_CHOICES = 6
#: These choices change how a question is answered. All others change the question, and are printed.
_DETAILS = (Topic.VALUES, Topic.DEPTH, Topic.SUBSAMPLING, Topic.THRESHOLD, Topic.FORM)
#: The lists of hits share this many lines, but each gets a few.
_TAXON_LINES, _FEWEST_TAXA = 10, 3


def describe_run(results: Results) -> str:
    families = read_families(results)
    facts = describe_study(results)
    facts += [("Chosen", text) for text in _choices(results)]
    facts += [("Caution", text) for text in cautions(results)[:_MOST_CAUTIONS]]
    paragraphs = [headline(results, families), as_text(facts)]
    if len(families) == 1:
        verdict, numbers = community(families[0])
        if verdict:
            paragraphs[0] += f"\nThe community as a whole {verdict}: {numbers}."
    else:
        counts = in_columns([_count(family) for family in strongest(families, _MOST_COUNTS)])
        if len(families) > _MOST_COUNTS:
            counts.append(f"The report has all {len(families):,} comparisons.")
        paragraphs.insert(1, "\n".join(counts))
    with_hits = [family for family in families if not family.overall and leading_hits(results, family, 1)]
    listed = strongest(with_hits, _MOST_LISTS)
    for family in listed:
        paragraphs.append(_leading(results, family, max(_FEWEST_TAXA, _TAXON_LINES // len(listed))))
    if listed:
        paragraphs.append(wrapped(explain_intervals(listed[0], results.correction is not None)))
    return "\n\n".join(paragraphs) + "\n"


def _choices(results: Results) -> list[str]:
    lines = []
    for decision in list_decisions(results):
        if decision.topic not in _DETAILS:
            scope = f" for {decision.variable}" if len(results.variables) > 1 else ""
            lines.append(f"{decision.topic}{scope}: {decision.choice} (to change it: {decision.override})")
    if len(lines) > _MOST_CHOICES:
        lines[_MOST_CHOICES:] = [f"{len(lines) - _MOST_CHOICES:,} more, which the report lists"]
    return lines


def _count(family: Family) -> tuple[str, str, str]:
    pvalue, r2 = family.community
    whole = "" if math.isnan(pvalue) else f"community p = {pvalue:.2g}, R² = {r2:.1%}"
    return family.title, ": ".join(filter(None, [count_hits(family), count_directions(family)])), whole


def _leading(results: Results, family: Family, n_taxa: int) -> str:
    rows = []
    for hit in leading_hits(results, family, n_taxa):
        evidence = str(describe_evidence(family, hit.taxon, intervals=False))
        if family.significant[hit.taxon] and family.text("direction")[hit.taxon] == "mixed":
            evidence += "; mixed"
        rows.append((shorten(hit.name), hit.evidence, evidence))
    heading = f"{'Top hits' if family.can_discover else 'Largest effects'} for {describe_reading(family)}:"
    return "\n  ".join([heading, *in_columns(rows)])


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
