"""What a tester keeps from `fit`. Parameters that are set afterwards change none of it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from skda._arrays import Bools, Floats
from skda._inputs.model.coding import label
from skda._inputs.model.variables import find_variable
from skda._inputs.table.values import Table
from skda._messages import listed
from skda._multi.correction import correct
from skda._multi.outcome import Outcome
from skda._multi.plan import Inquiry, Plan


def _storable(value: Any) -> Any:
    """As h5ad can hold it. A table among the parameters is recorded by its type alone."""
    if isinstance(value, Mapping):
        return [f"{name}={_storable(item)}" for name, item in value.items()]
    if isinstance(value, list | tuple):
        return [str(_storable(item)) for item in value]
    if len(getattr(value, "shape", ())) == 2:
        return type(value).__name__
    return value if isinstance(value, str | int | float) else repr(value)


def _divisors(inquiries: Sequence[Inquiry], n: int) -> Floats:
    """Each sample's divisor in the units of the table, by the first inquiry that analysed it."""
    divisors = np.full(n, np.nan)
    for study in (inquiry.study for inquiry in reversed(inquiries)):
        divisors[study.rows] = study.design.scale.divisor / study.design.scale.to_reads
    return divisors


def _choose(name: str | None, known: list[str], what: str) -> str:
    if name not in known:
        valid = (
            f"The {what}s are {listed(known, 40)}." if known else f"The tester was fitted without `{what}`."
        )
        raise ValueError(f"Unknown {what} {name!r}. {valid}")
    return str(name)


class Fitted:
    def __init__(
        self, plan: Plan, outcomes: list[Outcome], estimator: Any, parameters: Mapping[str, Any]
    ) -> None:
        self.outcomes = {(o.design.variable, o.rank.name, o.cohort): o for o in outcomes}
        self.variables, self.untestable = list(plan.studies), plan.untestable
        self.ranks = [rank.name for rank in plan.ranks if rank.name]
        self.cohorts = [name for name in plan.cohorts if any(outcome.cohort == name for outcome in outcomes)]
        self.layer, self.samples, self.taxa = plan.settings.layer, plan.samples.frame.index, plan.table.taxa
        by_variable = list(plan.inquiries.values())
        self.divisors = _divisors([inquiry for own in by_variable for inquiry in own], plan.table.n)
        self.log_size = pd.Series(np.log(_divisors(by_variable[0], plan.table.n)), self.samples).dropna()
        with config_context(print_changed_only=True):
            self.method = " ".join(repr(estimator).split())
        self.parameters = {name: _storable(value) for name, value in parameters.items() if value is not None}

    def outcome(self, variable: Any = None, rank: str | None = None, cohort: Any = None) -> Outcome:
        name, first_rank, _ = next(iter(self.outcomes))
        if variable is not None:
            name = (
                variable
                if variable in self.variables
                else find_variable(variable, [*self.variables, *self.untestable])
            )
        if name in self.untestable:
            raise ValueError(f"{name!r} was not tested. {self.untestable[name]}")
        rank = first_rank if rank is None else _choose(str(rank).lower(), self.ranks, "rank")
        if cohort is not None and cohort != "":
            tested = [known for known in self.cohorts if (name, rank, known) in self.outcomes]
            return self.outcomes[name, rank, _choose(label(cohort), tested, "cohort")]
        return self.outcomes[name, rank, ""]

    def selected(self, at_least: int) -> Bools:
        """The input taxa in the first rank's discoveries, with all variables corrected together."""
        outcomes = [self.outcome(name) for name in self.variables]
        pvalues = np.array([outcome.answer.overall.pvalue for outcome in outcomes])
        prevalence, correction = (
            np.ravel([o.by_taxon["prevalence"] for o in outcomes]),
            outcomes[0].correction,
        )
        _, significant = correct(pvalues.ravel(), correction.method, correction.alpha, prevalence)
        mask, groups = significant.reshape(pvalues.shape).sum(axis=0) > 0, outcomes[0].rank.groups
        mask[np.argsort(np.fmin.reduce(pvalues), kind="stable")[:at_least]] = True
        return mask if groups is None else np.append(mask, False)[groups]

    def table(self, X: Any) -> tuple[Table, Floats]:
        """The table that was fitted, or some of its samples, and their divisors."""
        table = Table(X, self.layer)
        if not (table.taxa.equals(self.taxa) if table.named else len(table.taxa) == len(self.taxa)):
            raise ValueError("The table's taxa must be those seen in fit, in the same order.")
        if table.samples is None and table.n == len(self.samples):
            return table, self.divisors
        if table.samples is None or (places := self.samples.get_indexer(table.samples)).max() < 0:
            raise ValueError("The table's samples must be those seen in fit.")
        return table, np.append(self.divisors, np.nan)[places]

    def abundances(self, X: Any, taxa: Any, rank: str | None) -> pd.DataFrame:
        (table, divisors), chosen = self.table(X), self.outcome(rank=rank).rank
        names = chosen.taxa if taxa is None else pd.Index([taxa] if isinstance(taxa, str) else list(taxa))
        if ((places := chosen.taxa.get_indexer(names)) < 0).any():
            raise ValueError(
                f"Unknown taxon {listed(names[places < 0])}. The taxa are {listed(chosen.taxa, 20)}."
            )
        columns, order = np.unique(places, return_inverse=True)
        values = next(chosen.sum(table).chunks(np.arange(table.n), columns, len(columns)))[order] / divisors
        return pd.DataFrame(values.T, self.samples if table.samples is None else table.samples, names)
