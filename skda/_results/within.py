"""Whether subjects were compared with themselves or also with each other, in words."""

from collections.abc import Iterator, Sequence

from skda._design.model.description import DesignSummary
from skda._design.model.facts import Decision, Layout, Topic, WithinFacts
from skda._messages import listed, unit_nouns
from skda._spelling import option


def _by_question(design: DesignSummary) -> Iterator[tuple[str, list[WithinFacts]]]:
    """The contrasts that answer each question, with words that say which they are if they are not all."""
    if design.procedure is None or design.layout not in (Layout.WITHIN_SUBJECTS, Layout.WITHIN_AND_BETWEEN):
        return
    every = design.procedure.within
    for only_within in (True, False):
        own = [each for each in every if each.only_within == only_within]
        contrasts = dict.fromkeys(each.contrast for each in own)
        if not own:
            continue
        if len(own) == len(every):
            yield "", own
        elif any(each.contrast in contrasts for each in every if each not in own):
            yield "in some cohorts, ", own
        else:
            yield f"for {listed(contrasts)}, ", own


def _nouns(design: DesignSummary, facts: WithinFacts) -> tuple[str, str]:
    columns = list(design.subject_columns)
    return unit_nouns(columns[-1] if columns and facts.innermost else design.subject)


def _question(design: DesignSummary, facts: WithinFacts) -> str:
    subject, subjects = _nouns(design, facts)
    if facts.only_within:
        return f"samples were compared only within each {subject}"
    return f"samples were also compared between {subjects}"


def _span(values: Sequence[float], style: str) -> str:
    """One value, or their range."""
    return " to ".join(dict.fromkeys(format(value, style) for value in (min(values), max(values))))


def within_clauses(design: DesignSummary) -> list[str]:
    clauses = []
    for where, own in _by_question(design):
        subjects = _nouns(design, own[0])[1]
        if own[0].only_within:
            meaning = f"so a lasting difference between {subjects} cannot make a hit"
        else:
            meaning = f"so a hit need not change with {design.variable} within them"
        clauses.append(f"{where}{_question(design, own[0])}, {meaning}")
    return clauses


def within_decisions(design: DesignSummary) -> Iterator[Decision]:
    """Only calibrated tests leave a choice, and only if the subjects differ in their means."""
    if design.kind == "survival":
        return
    for where, own in _by_question(design):
        first = own[0]
        is_calibrated = bool(design.procedure and design.procedure.nulls)
        if first.is_given or not is_calibrated or all(each.fraction == 1 for each in own):
            continue
        reason = (
            f"{_span([each.fraction for each in own], '.0%')} of the variable's variance lies within "
            f"{_nouns(design, first)[1]}, and it changes in {_span([each.n_changing for each in own], ',')} "
            "of them"
        )
        can_be_overruled = first.only_within or any(each.innermost for each in own)
        override = option("within_subjects", not first.only_within) if can_be_overruled else ""
        choice = where + _question(design, first)
        yield Decision(design.variable, Topic.WITHIN_SUBJECTS, choice, reason, override)
