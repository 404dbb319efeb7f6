"""What an analysis did, as records of plain values. `skda._results.sentences` puts them into words."""

from dataclasses import dataclass
from enum import StrEnum

from skda._inputs.table.scale import DepthSource


class Layout(StrEnum):
    """How the variable relates to subjects and to time."""

    INDEPENDENT = "independent"
    BETWEEN_SUBJECTS = "between subjects"
    WITHIN_SUBJECTS = "within subjects"
    #: It changes within subjects, and differences between them were used too.
    WITHIN_AND_BETWEEN = "within and between subjects"
    ONE_SERIES = "one series"
    SERIES_PER_SUBJECT = "series per subject"


@dataclass(frozen=True, order=True)
class WithinFacts:
    """Whether one contrast compared each subject only with itself, and the figures that decide it."""

    only_within: bool
    #: Of the variable's variance, given the covariates, the fraction that lies within subjects.
    fraction: float
    #: The number of subjects in which the variable changes.
    n_changing: int
    #: Whether the caller chose.
    is_given: bool
    #: Whether those subjects are the innermost of nested units. Otherwise they are the unit of inference.
    innermost: bool = True
    #: The contrast's key.
    contrast: str = ""


class DropReason(StrEnum):
    EMPTY = "empty"
    #: With fewer reads than `min_depth`.
    SHALLOW = "shallow"
    INCOMPLETE = "incomplete"
    #: In a stratum where the tested variable has one value.
    IDLE_STRATUM = "idle stratum"


@dataclass(frozen=True)
class DroppedSamples:
    reason: DropReason
    count: int
    min_depth: float = 0.0


@dataclass(frozen=True)
class BaselineVisits:
    """The visits whose samples served as each taxon's baseline."""

    column: str
    levels: tuple[str, ...]
    #: The column that tells a subject's periods apart, if there is one.
    period: str
    #: The number of samples that came before their baseline, and were left out.
    n_earlier: int


@dataclass(frozen=True)
class ExcludedTaxa:
    """The taxa that were taken out before totals were formed."""

    names: tuple[str, ...]
    fraction_of_total: float


@dataclass(frozen=True)
class Pseudocount:
    """What was taken off the table. There are no `values` if it was turned into proportions since."""

    values: tuple[float, ...]


@dataclass(frozen=True)
class ReferenceTaxa:
    """How many of the most prevalent taxa were summed for the size factor."""

    n_chosen: int
    n_candidates: int


class FormKind(StrEnum):
    LINE = "line"
    CURVE = "curve"
    FACTOR = "factor"


@dataclass(frozen=True, order=True)
class CovariateForm:
    """The functional form of a numeric covariate."""

    covariate: str
    kind: FormKind = FormKind.LINE
    #: The values at which a line or a curve has a step.
    steps: tuple[float, ...] = ()
    #: Of a factor.
    n_levels: int = 0


class NullKind(StrEnum):
    """How the variable is resampled under the null hypothesis."""

    LABEL_PERMUTATION = "label permutation"
    RESIDUAL_PERMUTATION = "residual permutation"
    MARTINGALE_PERMUTATION = "martingale permutation"
    INTERACTION_PERMUTATION = "interaction permutation"
    SIGN_FLIP = "sign flip"
    SERIES = "series"


@dataclass(frozen=True, order=True)
class NullFacts:
    kind: NullKind
    #: Whether subjects with several samples were resampled whole.
    clustered: bool
    stratified: bool
    #: Of a series, the weight of its own test. Sign flips had the rest.
    series_weight: float = 1.0


class MethodKind(StrEnum):
    OMNIBUS = "omnibus"
    ZINQL = "zinql"
    QUASI_LIKELIHOOD = "quasi-likelihood"
    TOBIT = "tobit"
    #: A user's scores, calibrated by skda.
    CUSTOM = "custom"
    #: A third party's estimator, with its own test.
    EXTERNAL = "external"


class Weighting(StrEnum):
    """Where the weights of a test's components came from."""

    PRIOR = "prior"
    FIXED = "fixed"
    LEARNT = "learnt"
    LEARNT_BY_DIRECTION = "learnt by direction"


@dataclass(frozen=True)
class PooledTests:
    """A small study's further tests, whose null distribution is pooled over taxa."""

    kind: NullKind
    n_permutations: int
    #: Their part of the prior weight of all components.
    weight: float = 0.0


@dataclass(frozen=True)
class MethodFacts:
    """A method and its settings. Each method sets only its own."""

    kind: MethodKind
    #: Of a user's function or a third party's estimator.
    name: str = ""
    #: Of the omnibus test and a user's scores. `weights` are those that were fixed.
    weighting: Weighting | None = None
    weights: tuple[tuple[str, float], ...] = ()
    pooled: PooledTests | None = None
    #: Of ZINQ-L.
    quantiles: tuple[float, ...] = ()
    combine: str = ""
    #: Of the Tobit model.
    mixture: bool = False
    hypothesis: str = ""


class ThresholdUnit(StrEnum):
    READS = "reads"
    RELATIVE_ABUNDANCE = "relative abundance"
    AS_GIVEN = "as given"


@dataclass(frozen=True)
class Threshold:
    """The detection threshold: a smaller value counted as zero."""

    value: float
    unit: ThresholdUnit
    #: Over the median sample's total, by which thresholds are compared.
    relative: float


@dataclass(frozen=True)
class DepthFacts:
    """What was done about sequencing depth. Of several comparisons, it holds the most that was done."""

    sources: tuple[DepthSource, ...]
    #: The fraction of all reads that subsampling removed.
    reads_lost: float
    threshold: Threshold | None
    n_comparisons: int
    #: Whether the error of an estimated size factor was added to each taxon's own.
    size_factor_error: bool


class Sensitivity(StrEnum):
    """A second test that a hit had to pass, as far as the table gave a reason to doubt the first."""

    CHANGE = "change"
    MAIN_EFFECTS = "main effects"


class AnyDifference(StrEnum):
    """The tests whose Simes combination was the p-value of a variable with several contrasts."""

    LEVELS_AGAINST_REST = "levels against rest"
    CELLS_AGAINST_REST = "cells against rest"
    COLUMNS = "columns"


@dataclass(frozen=True)
class Procedure:
    """How a variable was tested. Its comparisons, or its cohorts, may differ in null model."""

    method: MethodFacts
    #: Empty for a test as published, and for a third party's.
    nulls: tuple[NullFacts, ...]
    depth: DepthFacts
    forms: tuple[CovariateForm, ...]
    sensitivity_tests: tuple[Sensitivity, ...]
    any_difference: AnyDifference | None
    #: The cohorts of a random-effects meta-analysis.
    cohorts: tuple[str, ...] = ()
    #: For each contrast, in each cohort. A time series has none.
    within: tuple[WithinFacts, ...] = ()


class Topic(StrEnum):
    REFERENCE = "reference"
    UNIT = "unit of inference"
    WITHIN_SUBJECTS = "within subjects"
    VALUES = "values"
    PSEUDOCOUNT = "pseudocount"
    DEPTH = "sequencing depth"
    SUBSAMPLING = "subsampling"
    THRESHOLD = "detection threshold"
    FORM = "functional form"


@dataclass(frozen=True)
class Decision:
    """A choice that the caller left to skda."""

    variable: str
    topic: Topic
    choice: str
    reason: str
    #: The argument that would choose otherwise, if there is one.
    override: str
