"""What ``skda test`` prints."""

from collections.abc import Sequence

from skda._inputs.model.description import as_text
from skda.pl._families import Family
from skda.report._outcome import Outcome, Part, Run

_MOST_TESTS, _MOST_TABLES, _TOP = 30, 4, 8


def describe_run(run: Run) -> str:
    """The design and each test's count. Where there can be no discovery, also the largest effects."""
    parts, outcomes = run.parts, run.outcomes
    facts = parts[0].summary.facts() if len(parts) == 1 else _shared_facts(parts)
    if len(outcomes) > 1:
        facts += _counts(outcomes)
    hopeless = [family for part in parts for family in part.results.contrasts if not family.can_discover]
    return "\n".join([as_text(facts), *map(_largest_effects, hopeless[:_MOST_TABLES])])


def _shared_facts(parts: Sequence[Part]) -> list[tuple[str, str]]:
    """What holds for every variable and rank, and all cautions. The report has the rest."""
    first, *others = (part.summary.facts() for part in parts)
    shared = [fact for fact in first if all(fact in facts for facts in others)]
    cautions = [("Caution", caution) for part in parts for caution in part.summary.design.cautions]
    return list(dict.fromkeys([*shared, *cautions]))


def _name(family: Family) -> str:
    return f"{family.title}, by {family.rank}" if family.rank else family.title


def _counts(outcomes: Sequence[Outcome]) -> list[tuple[str, str]]:
    rest = len(outcomes) - _MOST_TESTS
    shown = (
        outcomes if rest <= 0 else sorted(outcomes, key=lambda outcome: -outcome.n_significant)[:_MOST_TESTS]
    )
    lines = [
        f"{_name(o.family)}: {o.obstacle or f'{o.n_significant} of {o.n_tested} significant'}" for o in shown
    ]
    return [("Hits", line) for line in lines + [f"{rest} more tests are in the report"] * (rest > 0)]


def _largest_effects(family: Family) -> str:
    top = family.table.loc[family.ranked[:_TOP]].filter(["effect", "ci_low", "ci_high", "direction"])
    text = top.to_string(float_format="{:.3g}".format, na_rep="-")
    return f"\nThe largest effects in {_name(family)}\n{text}\n"
