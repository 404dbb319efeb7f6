"""Finding a column that marks repeated samples in a study that names no subject."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from skda._arrays import Floats, Ints
from skda._design.basis import extend_basis
from skda._design.taxa import Taxa, no_rows
from skda._inputs.model.grouping import joint_codes, varies_in
from skda._inputs.model.samples import Samples
from skda._inputs.model.study import Study
from skda._inputs.sheet.labels import read_subjects
from skda._inputs.table.values import Table
from skda._spelling import option

# Subtypes of a disease are fewer than this, or less alike.
_FEWEST_GROUPS, _ALIKE = 10, 0.1
_FEWEST_REPEATED, _MOST_MIXED = 5, 0.1
_EVIDENT = 4.5
_FEWEST_TAXA, _MOST_TAXA = 10, 100


def _could_be_subjects(codes: Ints) -> bool:
    sizes = np.bincount(codes)
    return len(sizes) >= _FEWEST_GROUPS and (sizes > 1).sum() >= max(_FEWEST_REPEATED, 0.1 * len(sizes))


def _candidates(samples: Samples, used: Collection[str]) -> Iterator[tuple[str, Ints]]:
    """Columns of many values that recur, as codes in which a sample without a value is alone."""
    alone = np.arange(len(samples.frame))
    for name, column in samples.frame.items():
        if name in used:
            continue
        try:
            count = column.nunique()
        except TypeError:  # lists or the like
            continue
        if _FEWEST_GROUPS <= count <= len(column) - _FEWEST_REPEATED:
            codes = read_subjects(column).codes
            codes = np.where(codes < 0, -1 - alone, codes)
            yield name, joint_codes([*samples.grouping.cohort.values(), codes])


def _profiles(table: Table, samples: Samples, study: Study) -> Floats | None:
    """Standardised log abundances of common taxa, free of all that the study allows for."""
    design, counts = study.design, table.count_positive(study.rows)
    common = np.flatnonzero(counts >= 0.2 * len(study.rows))
    if len(common) < _FEWEST_TAXA:
        return None
    columns = np.sort(common[np.argsort(-counts[common], kind="stable")[:_MOST_TAXA]])
    reads = next(table.chunks(study.rows, columns, len(columns))) * design.scale.to_reads
    logs = Taxa(reads, design.scale.divisor, no_rows(reads)).logs
    cohorts = (factor.codes[study.rows] for factor in samples.grouping.cohort.values())
    blocks = [1.0 * (codes == k) for codes in cohorts for k in np.unique(codes)]
    basis = extend_basis(design.basis(), [*study.tested, *blocks, np.log(design.scale.depth)])
    logs = logs - logs @ basis.T @ basis / len(study.rows)
    return logs / np.maximum(logs.std(axis=1, keepdims=True), 1e-6)


def likeness(profiles: Floats, codes: Ints) -> tuple[float, float]:
    """A sample's mean correlation with the others of its group, and its SD over random groups."""
    sizes, (taxa, n) = np.bincount(codes), profiles.shape
    totals = np.array([np.bincount(codes, row) for row in profiles])
    products = ((totals**2).sum(axis=0) - np.bincount(codes, (profiles**2).sum(axis=0))) / taxa
    repeated = sizes[sizes > 1]
    mean = (products[sizes > 1] / (repeated - 1)).sum() / repeated.sum()
    of_one_pair = np.linalg.norm(profiles @ profiles.T / n) / taxa
    return float(mean), float(of_one_pair * np.sqrt(2 * (repeated / (repeated - 1)).sum()) / repeated.sum())


def _is_constant_within(study: Study, codes: Ints) -> bool:
    repeated = np.bincount(codes) > 1
    mixed = (varies_in(study.data[name], codes)[repeated].mean() for name in study.model.tested.columns)
    return min(mixed) <= _MOST_MIXED


def refuse_unnamed_subjects(table: Table, samples: Samples, studies: Sequence[Study]) -> None:
    """Samples of one subject, taken as independent, make most taxa significant by chance."""
    used = {*samples.grouping.factors, *(name for study in studies for name in study.data)}
    found, profiles = [], dict[str, Floats | None]()
    for name, everyone in _candidates(samples, used):
        if not _could_be_subjects(everyone):
            continue
        for study in studies:
            codes = joint_codes([everyone[study.rows]])
            if _could_be_subjects(codes) and _is_constant_within(study, codes):
                if (variable := study.design.name) not in profiles:
                    profiles[variable] = _profiles(table, samples, study)
                known = profiles[variable]
                mean, error = (0.0, 0.0) if known is None else likeness(known, codes)
                if mean > max(_ALIKE, _EVIDENT * error):
                    is_number = pd.api.types.is_float_dtype(samples.frame[name])
                    found.append((not is_number, mean / error, name, variable, codes))
                break
    if found:
        *_, name, variable, codes = max(found, key=lambda entry: entry[:2])
        raise ValueError(
            f"The column {name!r} seems to mark repeated samples: its {codes.max() + 1} values group the "
            f"{len(codes)} samples, {variable!r} is constant within the groups, and their samples are far "
            f"more alike than others. Taken as independent, they would give false discoveries. Set "
            f"{option('subject', name)}, or {option('subject', False)} if the samples are independent."
        )
