"""Carrying out a plan: a pass over the table at each rank, which answers for all variables and cohorts."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skda._arrays import Floats
from skda._design.design import Design
from skda._estimators.base import TaxonEstimator
from skda._estimators.external import External
from skda._inputs.model.study import Study
from skda._inputs.table.companions import Companion
from skda._inputs.table.measures import GroupSummary, group_columns, summarise_groups
from skda._inputs.table.values import Table
from skda._methods.analysis import Analysis, Answer
from skda._methods.findings import ABSENT, RARE, SPIKE_IN
from skda._methods.method import Method
from skda._multi.meta import Cohort, meta_analyse
from skda._multi.outcome import Correction, Outcome
from skda._multi.plan import Inquiry, Plan
from skda._multi.ranks import Rank
from skda._multi.run import Job, Pace, Skipped, one_warning_per_cause, run_jobs
from skda._spelling import option

NO_COVARIATE = "no taxon covariate"


@dataclass(frozen=True)
class _Counts:
    """What one study's samples hold of each taxon, in all and at each level of its variable."""

    everyone: GroupSummary
    levels: dict[str, GroupSummary]


def _count(table: Table, plan: Plan) -> dict[Study, _Counts]:
    studies = [*plan.studies.values(), *(q.study for own in plan.inquiries.values() for q in own)]
    sets = {rows.tobytes(): rows for study in studies for rows in (study.rows, *study.groups.values())}
    found = summarise_groups(table, sets, plan.samples.scale)
    return {
        study: _Counts(
            found[study.rows.tobytes()],
            {level: found[rows.tobytes()] for level, rows in study.groups.items()},
        )
        for study in studies
    }


class Execution:
    def __init__(
        self, plan: Plan, estimator: Any, min_prevalence: float, correction: Correction, pace: Pace
    ) -> None:
        self.plan, self.estimator, self.min_prevalence, self.correction = (
            plan,
            estimator,
            min_prevalence,
            correction,
        )
        self.batched = isinstance(estimator, TaxonEstimator) and estimator._is_batched()
        self.pace = pace if self.batched else replace(pace, chunk_size=pace.chunk_size or 1)
        # The method's parameters name the same terms in every model.
        model = next(iter(plan.studies.values())).model
        self.prepare: Callable[[Design], Method] = (
            estimator._prepare(model) if self.batched else partial(External, estimator)
        )
        teams: dict[Hashable, list[Inquiry]] = {}
        for name, inquiries in plan.inquiries.items():
            for inquiry in inquiries:
                design = inquiry.study.design
                samples = (plan.studies[name].rows, inquiry.study.rows, design.subjects)
                teams.setdefault((*(array.tobytes() for array in samples), len(inquiries)), []).append(
                    inquiry
                )
        self.teams = list(teams.values())
        self.jobs = [self._job(team) for team in self.teams]

    def _job(self, team: list[Inquiry]) -> Job:
        """For inquiries of the same samples, which can share their null fits."""
        study, scale, to_baseline = team[0].study, self.plan.samples.scale, None
        if self.plan.baseline is not None:
            with np.errstate(all="ignore"):  # such samples are no one's baseline
                normalise = sparse.diags_array(scale.to_reads / scale.divisor)
            to_baseline = (self.plan.baseline.weights[study.rows] @ normalise).T.tocsr()
        calibrated = self.batched and self.estimator._is_calibrated()
        analysis = Analysis([inquiry.question for inquiry in team], self.prepare, calibrated)
        return Job(analysis, study.rows, study.design.scale.to_reads, to_baseline)

    def run(self) -> list[Outcome]:
        with nullcontext() if self.batched else one_warning_per_cause():
            return [outcome for rank in self.plan.ranks for outcome in self._run_rank(rank)]

    def _run_rank(self, rank: Rank) -> Iterable[Outcome]:
        plan, table = self.plan, rank.sum(self.plan.table)
        companions = [c if rank.groups is None else c.summed(rank.groups) for c in plan.companions]
        counts = _count(table, plan)
        highest = {
            name: np.max([counts[inquiry.study].everyone.prevalence for inquiry in inquiries], axis=0)
            for name, inquiries in plan.inquiries.items()
        }
        self._check_prevalence(np.max(list(highest.values()), axis=0), rank)
        skipped = [
            self._skipped(highest[study.design.name], counts[study].everyone.prevalence, rank, companions)
            for study in (team[0].study for team in self.teams)
        ]
        stored = np.max([count.everyone.n_present for count in counts.values()], axis=0).astype(int)
        results = run_jobs(self.jobs, skipped, table, companions, stored, self.pace)
        answers = {
            inquiry.study: answer
            for team, found in zip(self.teams, results, strict=True)
            for inquiry, answer in zip(team, found, strict=True)
        }
        for name, inquiries in plan.inquiries.items():
            own = [self._outcome(q, answers[q.study], counts[q.study], rank) for q in inquiries]
            if plan.cohorts:
                yield self._pooled(plan.studies[name], inquiries, own, counts[plan.studies[name]], rank)
            yield from own

    def _check_prevalence(self, prevalence: Floats, rank: Rank) -> None:
        highest = np.delete(prevalence, self.plan.spikes if rank.groups is None else []).max(initial=0)
        if highest == 0 or highest < self.min_prevalence:
            raise ValueError(
                f"No taxon is found in {option('min_prevalence', self.min_prevalence)} of the samples; "
                f"the highest prevalence is {highest:.3g}."
            )

    def _skipped(
        self, highest: Floats, prevalence: Floats, rank: Rank, companions: list[Companion]
    ) -> Skipped:
        """A taxon that is common enough in one cohort is tested in all that have it."""
        return {
            NO_COVARIATE: np.any([np.zeros(len(highest), bool), *(~c.has_taxon for c in companions)], axis=0),
            RARE: highest < self.min_prevalence,
            ABSENT: prevalence == 0,
            SPIKE_IN: np.isin(np.arange(len(highest)), self.plan.spikes if rank.groups is None else []),
        }

    def _outcome(self, inquiry: Inquiry, answer: Answer, counts: _Counts, rank: Rank) -> Outcome:
        study = inquiry.study
        design = replace(study.summary, unit="as the estimator defines it")
        design.record(answer.account)
        if isinstance(self.estimator, TaxonEstimator):
            first = next(iter(inquiry.question.contrasts.values())).design
            design.unit, design.presence_unit = (
                self.estimator._unit(first),
                self.estimator._presence_unit(first),
            )
        return Outcome(
            design=design,
            rank=rank,
            cohort=inquiry.cohort,
            contrasts=study.contrasts,
            answer=answer,
            correction=self.correction,
            by_taxon={"prevalence": counts.everyone.prevalence} | group_columns(counts.levels),
            n_samples={key: len(c.design.x) for key, c in inquiry.question.contrasts.items()},
        )

    def _pooled(
        self, study: Study, inquiries: list[Inquiry], own: list[Outcome], counts: _Counts, rank: Rank
    ) -> Outcome:
        cohorts = [
            Cohort(inquiry.cohort, inquiry.question, outcome.answer, outcome.by_taxon["prevalence"])
            for inquiry, outcome in zip(inquiries, own, strict=True)
        ]
        answer, across = meta_analyse(cohorts, self.prepare)
        outcome = self._outcome(Inquiry(study, study.question()), answer, counts, rank)
        outcome.design.normalization = own[0].design.normalization
        outcome.design.abundance = " and ".join(dict.fromkeys(part.design.abundance for part in own))
        n_samples = {
            key: sum(len(c.design.x) for q in inquiries if (c := q.question.contrasts[key]).obstacle is None)
            for key in study.contrasts
        }
        return replace(outcome, across=across, n_samples=n_samples)
