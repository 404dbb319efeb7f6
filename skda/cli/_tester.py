"""Building a tester from a command's options."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
from anndata import AnnData

from skda._design.model.terms import find_column
from skda._inputs.metadata.labels import label
from skda._messages import check_choice, listed
from skda._methods.omnibus.estimator import OmnibusTester
from skda._methods.quasi.estimator import FlexibleQuasiLikelihood
from skda._methods.tobit.estimator import JointMixtureTobit
from skda._methods.zinql.estimator import ZINQLTester
from skda._multi.tester import MultiTaxonTester
from skda.cli._process import granted_cores
from skda.cli._study import Options, cohort_column, ranks_of
from skda.cli._words import split_at, split_names

METHODS = {
    "omnibus": OmnibusTester,
    "zinql": ZINQLTester,
    "quasi": FlexibleQuasiLikelihood,
    "tobit": JointMixtureTobit,
}
_WITHIN_SUBJECTS = {"auto": "auto", "true": True, "false": False}
_UNCHANGED = ("time", "by", "depth", "min_depth", "layer", "normalization", "load", "min_prevalence", "alpha")


def check_options(options: Options) -> None:
    """Refuse invalid options before any file is read."""
    if options["jobs"] == 0:
        raise ValueError("--jobs must be a number of threads, or -1 for all cores.")
    if options["independent"] and options["subject"]:
        raise ValueError("--independent says that there are no subjects, so it cannot go with --subject.")
    if options["period"] is not None and options["baseline"] is None:
        raise ValueError(
            "--period gives each period of a crossover its own baseline, so it needs --baseline."
        )
    check_choice("within_subjects", options["within_subjects"].lower(), _WITHIN_SUBJECTS)
    _estimator(options)


def make_tester(adata: AnnData, options: Options) -> MultiTaxonTester:
    columns = list(adata.obs.columns)
    ranks = ranks_of(options)
    jobs = options["jobs"]
    find = partial(find_column, columns=columns)

    def find_taxon(name: str) -> str | None:
        return name if name in adata.var_names else None

    design = {
        "variable": _one_or_list(split_names(options["variable"], find)),
        "subject": False if options["independent"] else _one_or_list(split_names(options["subject"], find)),
        "strata": _one_or_list(split_names(options["strata"], find)),
        "within_subjects": _WITHIN_SUBJECTS[options["within_subjects"].lower()],
        "coordinates": split_names(options["coordinates"], find),
        "ignore_columns": split_names(options["ignore_columns"], find),
        "covariates": split_names(options["covariates"], find),
        "reference": _reference(options["reference"], columns),
        "contrasts": _contrasts(options["contrasts"], adata.obs),
        "baseline": _baseline(options["baseline"], options["period"], adata.obs),
        "cohort": cohort_column(adata, options),
        "rank": _one_or_list(ranks or None),
        "spike_in": split_names(options["spike_in"], find_taxon),
        "exclude": split_names(options["exclude"], find_taxon),
        "mutually_adjusted": not options["one_at_a_time"],
    }
    return MultiTaxonTester(
        _estimator(options),
        correction=None if options["correction"] == "none" else options["correction"],
        n_jobs=granted_cores(jobs),
        progress="auto" if sys.stderr.isatty() else False,
        **{name: options[name] for name in _UNCHANGED},
        **{name: value for name, value in design.items() if value is not None},
    )


def _estimator(options: Options) -> Any:
    if options["method"] not in METHODS:
        raise ValueError(f"--method must be one of {listed(METHODS)}; got {options['method']!r}.")
    estimator = METHODS[options["method"]]()
    accepted = estimator.get_params()
    inference = options["inference"]
    hypothesis = options["hypothesis"]
    if inference != "calibrated" and "inference" not in accepted:
        raise ValueError("The omnibus test is always calibrated. Give --inference with another --method.")
    if hypothesis is not None and "hypothesis" not in accepted:
        raise ValueError("--hypothesis applies only to --method tobit.")
    given = {"inference": inference, "hypothesis": hypothesis, "random_state": options["seed"]}
    return estimator.set_params(**{k: v for k, v in given.items() if k in accepted and v is not None})


def _one_or_list(names: list[str] | None) -> str | list[str] | None:
    return names[0] if names and len(names) == 1 else names


def _split(text: str, columns: Sequence[str]) -> tuple[str, str, str] | None:
    return split_at(text, "=", partial(find_column, columns=columns))


def _column_and_level(text: str, columns: Sequence[str], option: str) -> tuple[str, str]:
    if (parts := _split(text, columns)) is None:
        raise ValueError(f"{option} {text!r} must be COLUMN=LEVEL. The columns are {listed(columns, 40)}.")
    return parts[0], parts[2]


def _baseline(text: str | None, period: str | None, metadata: pd.DataFrame) -> tuple[Any, ...] | None:
    """Parse --baseline. Commas separate several visits, unless they are part of one visit's name."""
    if text is None:
        return None
    column, visits = _column_and_level(text, list(metadata.columns), "--baseline")
    known = set(map(label, metadata[column].dropna().unique()))
    levels = _one_or_list(split_names([visits], lambda name: name if name in known else None))
    return (column, levels) if period is None else (column, levels, period)


def _reference(values: Sequence[str] | None, columns: Sequence[str]) -> str | dict[str, str] | None:
    """One level, which may itself hold a sign as ``BMI>=30`` does, or a level for each column."""
    values = list(dict.fromkeys(values or ()))
    if len(values) == 1 and _split(values[0], columns) is None:
        return values[0]
    references: dict[str, str] = {}
    for value in values:
        parts = value.split(",")
        is_list = all(_split(part, columns) for part in parts)
        for part in parts if is_list else [value]:
            column, level = _column_and_level(part, columns, "Among several, --reference")
            if references.setdefault(column, level) != level:
                raise ValueError(f"--reference gives {column!r} both {references[column]!r} and {level!r}.")
    return references or None


def _contrasts(values: Sequence[str] | None, metadata: pd.DataFrame) -> Any:
    """A kind of contrast stays a word, and ``CD:UC`` becomes a pair, or ``low:mid:high`` a trend."""
    if not values:
        return None
    levels = {label(level) for name in metadata for level in metadata[name].dropna().unique()}
    words: list[str] = []
    for value in values:
        if _as_pair(value, levels):
            words.append(value)
        else:
            words += split_names([value]) or []
    found: list[str | tuple[str, ...]] = []
    for word in dict.fromkeys(words):
        if ":" in word:
            found.append(_as_pair(word, levels) or tuple(word.split(":")))
        else:
            found.append(word)
    return found[0] if len(found) == 1 and isinstance(found[0], str) else found


def _as_pair(text: str, levels: set[str]) -> tuple[str, ...] | None:
    """Levels may hold colons or commas themselves, so the split is where both sides are levels."""
    splits = ((text[:k], text[k + 1 :]) for k, sign in enumerate(text) if sign == ":")
    return next((pair for pair in splits if levels.issuperset(pair)), None)
