"""A first pass over the variables: which can be tested, by which null model, and at what depth."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.stats import false_discovery_control

from skda._arrays import Bools, Floats, Ints
from skda._design.basis import TOLERANCE
from skda._design.comparisons import CONFOUNDED, TOO_FEW_SUBJECTS
from skda._design.depth import imbalance
from skda._design.design import Design
from skda._design.imbalance import WITHIN_CHANCE
from skda._design.series import series_weight
from skda._design.variables.normal_scores import normal_scores
from skda._design.within import measure_variation, subject_levels
from skda._inference.combine import two_sided
from skda._inference.null_model import residualize_known
from skda._inputs.metadata.missing import may_have_stray_codes, stray_codes
from skda._route.findings import CONSTANT, OK

NO_VALUES = "no values"
INFINITE = "infinite values"
STRAY_CODE = "code for missing"
NEVER_CHANGES = "no change within subjects"
#: Covariates determine a variable of about unit range if they leave a smaller mean square. That takes in
#: all that the design of a single fit calls aliased, and keeps rounding errors from being tested.
_ALIASED = 1e-13
#: The quantiles of depth to which samples may be subsampled. A variable takes the first that is enough.
DEPTH_QUANTILES = (0.8, 0.6, 0.4, 0.25, 0.15, 0.1, 0.06, 0.03, 0.015, 0.0)
#: The false discovery rate at which variables are taken to follow depth.
_FOLLOWS = 0.2
#: The mean square of `imbalance` by chance is a little under this.
_CHANCE_SQUARE = 1.25


class Kind(IntEnum):
    """Which null model a variable has."""

    NUMBER = 0
    LABEL = 1
    WITHIN = 2
    SERIES = 3
    SPATIAL = 4


#: Such a variable has a fit and a depth plan of its own.
TESTED_SINGLY = (Kind.SERIES, Kind.SPATIAL)


@dataclass(frozen=True)
class VariableChecks:
    """Each array has a value per variable."""

    status: np.ndarray
    kind: Ints
    informative_size: Bools
    #: Whether it is tested only within subjects.
    only_within: Bools
    #: By how many standard errors depth follows it.
    imbalance: Floats
    n_samples: Ints
    #: It shows whether values that are read again are still the same.
    checksum: Floats


def checksums(values: Floats, design: Design) -> Floats:
    return np.einsum("vi,i->v", np.where(np.isfinite(values), values, 0.5), design.noise)


def as_tested(design: Design, values: Floats) -> tuple[Floats, Bools]:
    """The normal scores of a block of variables, and which of the variables are tested only within subjects.

    Those hold just what the covariates and each subject's mean leave, and NaN where nothing changes.
    """
    x = normal_scores(values)
    only_within = np.zeros(len(x), bool)
    if not design.clusters.repeated or design.within_subjects is False:
        return x, only_within
    basis = design.basis()
    residuals = residualize_known(basis, x, ~np.isnan(x))
    for subjects in subject_levels(design):
        variation = measure_variation(subjects, x, residuals, basis)
        chosen = variation.is_tested_within(design.within_subjects) & ~only_within
        if chosen.any():
            kept = normal_scores(np.where(subjects.informative(x[chosen], basis), values[chosen], np.nan))
            left = np.where(np.isnan(kept), np.nan, subjects.residuals(kept, basis))
            x[chosen] = (left - subjects.means(left)).round(9)  # ties must stay ties
            only_within |= chosen
    return x, only_within


def check_variables(design: Design, values: Floats) -> VariableChecks:
    """`values` are variables × samples, with NaN for missing values."""
    clusters = design.clusters
    basis = design.basis()
    known = ~np.isnan(values)
    count = known.sum(axis=1)
    lowest = np.fmin.reduce(values, axis=1, keepdims=True)
    highest = np.fmax.reduce(values, axis=1, keepdims=True)
    is_lowest = values == lowest
    is_highest = values == highest
    binary = (is_lowest | is_highest).sum(axis=1) == count
    clusters_at_lowest = clusters.largest(is_lowest).sum(axis=1)
    clusters_at_highest = clusters.largest(is_highest).sum(axis=1)
    too_few = count <= len(basis) + 1
    too_few |= clusters.largest(known).sum(axis=1) < 2
    too_few |= binary & (np.minimum(clusters_at_lowest, clusters_at_highest) < 2)
    has_code = np.zeros(len(values), bool)
    for k in may_have_stray_codes(lowest[:, 0], highest[:, 0]):
        has_code[k] = bool(stray_codes(values[k]))

    x, only_within = as_tested(design, values)
    residuals = residualize_known(basis, x, ~np.isnan(x))
    residuals_as_given = residualize_known(basis, (values - lowest) / (highest - lowest), known)
    aliased = _is_aliased(residuals, count) | _is_aliased(residuals_as_given, count)
    within = informative_size = np.zeros(len(values), bool)
    if clusters.repeated:
        # A subject with a missing value in only some visits has no one value either.
        first = clusters.first(x).repeat(clusters.visits, axis=1)
        within = only_within | ((x != first) & (known | ~np.isnan(first))).any(axis=1)
        of_clusters = residualize_known(clusters.basis(basis), clusters.first(x), clusters.first(known))
        aliased |= ~within & _is_aliased(of_clusters, count)
        informative_size = ~within & clusters.has_informative_size(of_clusters)
    in_series = (within | (not clusters.repeated)) & (series_weight(design) > 0)
    # The first that applies is the status.
    reasons = {
        NO_VALUES: count == 0,
        INFINITE: (np.isinf(lowest) | np.isinf(highest))[:, 0],
        STRAY_CODE: has_code,
        CONSTANT: (lowest == highest)[:, 0],
        NEVER_CHANGES: only_within & ~(np.abs(x) > TOLERANCE).any(axis=1),
        TOO_FEW_SUBJECTS: too_few,
        CONFOUNDED: aliased,
    }
    status = np.select(list(reasons.values()), list(reasons), OK)
    in_space = np.full(len(values), design.points is not None)
    kinds = {Kind.SPATIAL: in_space, Kind.SERIES: in_series, Kind.WITHIN: within, Kind.LABEL: binary}
    kind = np.select(list(kinds.values()), list(kinds), Kind.NUMBER)
    in_blocks = (status == OK) & ~np.isin(kind, TESTED_SINGLY)
    z_scores = np.where(in_blocks, imbalance(design, residuals), np.nan)
    return VariableChecks(
        status.astype(object), kind, informative_size, only_within, z_scores, count, checksums(values, design)
    )


def _is_aliased(residuals: Floats, count: Ints) -> Bools:
    return np.einsum("vi,vi->v", residuals, residuals) < _ALIASED * count


def following_depth(z_scores: Floats) -> Bools:
    """The variables whose imbalance in depth is more than chance gives among so many. NaN is left out.

    Chance imbalance is part of a test's null distribution. So the variables that stand out are taken,
    and then the next most imbalanced, until the rest have the mean square that chance gives.
    """
    follows = np.zeros(len(z_scores), bool)
    order = np.argsort(z_scores)[: np.count_nonzero(~np.isnan(z_scores))]
    if len(order):
        rising = z_scores[order]
        mean_squares = np.cumsum(rising**2) / np.arange(1, len(order) + 1)
        too_many = mean_squares > _CHANCE_SQUARE + 2 * np.sqrt(2 / len(order))
        stands_out = false_discovery_control(two_sided(rising)) <= _FOLLOWS
        follows[order] = (too_many | stands_out) & (rising > WITHIN_CHANCE)
    return follows


def depth_quantiles_for(design: Design, values: Floats) -> Floats:
    """For variables that follow depth, the highest of `DEPTH_QUANTILES` under which they no longer do."""
    x, _ = as_tested(design, values)
    residuals = residualize_known(design.basis(), x, ~np.isnan(x))
    enough = [imbalance(design, residuals, quantile) <= WITHIN_CHANCE for quantile in DEPTH_QUANTILES[:-1]]
    return np.select(enough, DEPTH_QUANTILES[:-1], DEPTH_QUANTILES[-1])
