"""Statements that hold for some of a run's analyses, each said once and with what it holds for."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from typing import TypeVar

from skda._messages import joined
from skda._results.analysis import Analysis
from skda._results.results import Results
from skda.report._families import main_analyses, subset_words

Statement = TypeVar("Statement", bound=Hashable)
_ROLES = ("variable", "subset", "rank")
_MOST_NAMED = 6


def by_scope(results: Results, say: Callable[[Analysis], Iterable[Statement]]) -> dict[str, list[Statement]]:
    """Statements under words such as "for donor", in the order of first mention. "" holds for all."""
    analyses = main_analyses(results)
    holders: dict[Statement, list[Analysis]] = {}
    for analysis in analyses:
        for statement in dict.fromkeys(say(analysis)):
            holders.setdefault(statement, []).append(analysis)
    shared: dict[tuple[Analysis, ...], list[Statement]] = {tuple(analyses): []}
    for statement, members in holders.items():
        shared.setdefault(tuple(members), []).append(statement)
    scopes: dict[str, list[Statement]] = {}
    for group, statements in shared.items():
        scopes.setdefault(_scope_words(results, group, analyses), []).extend(statements)
    return scopes


def in_scope(scope: str, sentences: Sequence[str]) -> str:
    """The sentences as one that begins with what they hold for, if that is not everything."""
    if not scope:
        return " ".join(sentences)
    return f"{scope[0].upper()}{scope[1:]}, {'; '.join(map(_as_clause, sentences))}."


def _as_clause(sentence: str) -> str:
    """A first word that has other capitals, digits or marks is a name, and keeps its case."""
    is_word = re.match(r"[A-Z][a-z]*(-[a-z]+)*[ ,]", sentence)
    return (sentence[0].lower() + sentence[1:] if is_word else sentence).removesuffix(".")


def _scope_words(results: Results, members: Sequence[Analysis], analyses: Sequence[Analysis]) -> str:
    """By the fewest of variable, subset and rank that tell the members from the other analyses."""
    if len(members) == len(analyses):
        return ""
    for roles in (roles for size in (1, 2, 3) for roles in combinations(_ROLES, size)):
        keys = dict.fromkeys(_key(member, roles) for member in members)
        if sum(_key(analysis, roles) in keys for analysis in analyses) == len(members):
            break
    names = [_named(results, dict(zip(roles, key, strict=True))) for key in keys]
    words = joined(names, _MOST_NAMED)
    return f"for {words}" if "variable" in roles else words


def _key(analysis: Analysis, roles: Sequence[str]) -> tuple[str, ...]:
    return tuple(getattr(analysis, role) for role in roles)


def _named(results: Results, names: dict[str, str]) -> str:
    words = [names["variable"]] if "variable" in names else []
    if "subset" in names:
        words.append(f"in {subset_words(results, names['subset'])}")
    if "rank" in names:
        words.append(f"by {names['rank']}")
    return " ".join(words)
