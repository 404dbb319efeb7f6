"""A study for each tested variable, and for each of its cohorts."""

from collections.abc import Iterable
from typing import Any

from skda._design.design import Design
from skda._design.model.grouping import read_grouping
from skda._design.model.samples import Samples
from skda._design.model.study import Study
from skda._messages import listed, warn
from skda._methods.choose import is_calibrated
from skda._multi.cohort_columns import check_cohort_columns
from skda._multi.dataset import Dataset
from skda._multi.normalise import use_reference_taxa
from skda._multi.prepare import read_models, read_samples
from skda._route.comparison import against_rest


def make_studies(settings: Any, dataset: Dataset) -> tuple[dict[Study, list[Study]], dict[str, str]]:
    """Each variable's study with those that are run for it: itself, or else its cohorts.

    Among variables that are tested one at a time, one that cannot be tested does not stop the others.
    The second result says why not.
    """
    grouping = read_grouping(dataset.frame, settings.subject, settings.strata, settings.cohort)
    models = read_models(settings, dataset, grouping)
    samples = read_samples(settings, dataset, grouping, models[0])
    studies = {}
    untestable = {}
    for model in models:
        try:
            study = Study(samples, model)
            run = _cohorts_of(study, samples) if samples.cohorts else [study]
            if settings.normalization == "reference":
                for part in run:
                    use_reference_taxa(dataset, part, is_calibrated(settings.estimator))
            studies[study] = run
        except ValueError as error:
            untestable[model.tested.name] = str(error)
            if settings.mutually_adjusted or len(untestable) == len(models):
                raise
    for name, reason in untestable.items():
        warn(f"{name!r} was not tested. {reason}")
    for study in studies:
        study.summary.untested_variables = tuple(untestable)
    return studies, untestable


def _cohorts_of(study: Study, samples: Samples) -> list[Study]:
    check_cohort_columns(study)
    parts = [
        study.in_cohort(name, members, samples.cohort_scales[name])
        for name, members in samples.cohorts.items()
        if members[study.rows].any()
    ]
    why = "the variable is constant or follows from the covariates, or samples are too few"
    # A cohort that lacks the reference level can still show a difference between the others.
    parts = [part for part in parts if _can_test([*part.designs().values(), *against_rest(part, study)])]
    if not parts:
        raise ValueError(f"No cohort can test {study.design.name!r}: in each, {why}.")
    tested = {part.cohort for part in parts}
    if idle := [name for name in samples.cohorts if name not in tested]:
        study.summary.untested_cohorts = tuple(idle)
        warn(f"For {study.design.name!r}: Cohorts {listed(idle, 20)} were left out: in each, {why}.")
    return parts


def _can_test(designs: Iterable[Design]) -> bool:
    return any(design.skip_reason is None for design in designs)
