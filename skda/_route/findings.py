"""What a method finds for each taxon of a chunk or a table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from skda._arrays import Floats
from skda._inference.intervals import Estimate
from skda._inference.null_model import ZScores
from skda._inference.training import Profiles

OK = "ok"
ABSENT = "absent"
CONSTANT = "constant"
RARE = "below min_prevalence"
SPIKE_IN = "spike-in"
EXCLUDED = "excluded"
NO_COVARIATE = "no taxon covariate"
TOO_FEW = "too few positive samples"
NOT_CONVERGED = "not converged"
FAILED = "failed"
#: The component that tests whether the taxon is detected at all.
PRESENCE = "presence"
LOWER_BOUND = "lower bound"
UPPER_BOUND = "upper bound"
SHRUNK = "shrunk"


@dataclass(frozen=True)
class SensitivityTest:
    """A further test that a hit must pass, as far as the table shows a bias that could explain the hit."""

    #: The z-score of this test, which counts only where it has the sign of `primary_z`.
    z: Floats
    primary_z: Floats
    #: Taxa × z-scores. The bias is there only if all of them are of real effects.
    bias_z: Floats


@dataclass(frozen=True)
class Findings:
    """Every array has a row per taxon. Text is held in object arrays, with NaN where there is none."""

    status: np.ndarray
    pvalue: Floats
    #: The effect, with the test of that effect alone.
    main: Estimate | None = None
    components: Mapping[str, Estimate] = field(default_factory=dict)
    direction: np.ndarray | None = None
    driver: np.ndarray | None = None
    #: 1 where the effect is a lower bound, and -1 where it is an upper one.
    bound: Floats | None = None
    #: 1 where a prior has drawn a hazard ratio towards 1.
    shrunk: Floats | None = None
    error: np.ndarray | None = None
    #: In the test of a whole factor, each contrast's effect.
    level_effects: Mapping[str, Floats] = field(default_factory=dict)
    #: The log ratio of plain means.
    mean_effect: Floats | None = None
    sensitivity_tests: Mapping[str, SensitivityTest] = field(default_factory=dict)
    #: For an interaction, the findings with its main effects removed by subsampling.
    subsampled: "Findings | None" = None
    #: They decide which taxa train each taxon's weights.
    profiles: Profiles | None = None
    #: In a small study, each cluster's residual sum of squares; see `spread.scatter_by_cluster`.
    scatter: Floats | None = None
    #: How much too wide a difference in spread makes the rank z-score.
    rank_inflation: Floats | None = None
    #: In a small study, the tests whose null distribution is pooled over the whole table.
    pooled: ZScores | None = None

    def select(self, taxa: np.ndarray) -> "Findings":
        if taxa.dtype == bool and taxa.all():
            return self
        return _merge([self], lambda arrays: arrays[0][taxa])

    def effect_status(self) -> np.ndarray:
        """Why each effect is missing, or that it is a bound or was shrunk."""
        lacking = "see each level" if self.level_effects else "not estimable"
        status = np.where(self.status == OK, lacking, self.status)
        if self.main is not None and self.main.effect is not None:
            side = np.zeros(len(status)) if self.bound is None else self.bound
            shrunk = np.zeros(len(status)) if self.shrunk is None else self.shrunk
            known = np.select([side > 0, side < 0, shrunk > 0], [LOWER_BOUND, UPPER_BOUND, SHRUNK], OK)
            status = np.where(np.isnan(self.main.effect), status, known)
        return status.astype(object)


def untested(status: str, size: int) -> Findings:
    return Findings(np.full(size, status, dtype=object), np.full(size, np.nan))


def with_status(findings: Findings, converged: np.ndarray | bool = True) -> Findings:
    """Set each status from the p-value, and keep nothing else of a taxon that has none."""
    status = np.select(
        [np.isnan(findings.pvalue), np.asarray(converged)], [TOO_FEW, OK], NOT_CONVERGED
    ).astype(object)
    ok = status == OK
    if not ok.all():
        findings = gather([(ok, findings.select(ok))], len(ok))
    return replace(findings, status=status)


def gather(pieces: Iterable[tuple[np.ndarray, Findings]], size: int) -> Findings:
    """Join the findings of taxa at several sets of positions, with NaN wherever nothing was given."""
    places, records = zip(*pieces, strict=True)

    def join(arrays: list[Any]) -> np.ndarray:
        given = [(place, array) for place, array in zip(places, arrays, strict=True) if array is not None]
        joined = np.full((size, *given[0][1].shape[1:]), np.nan, dtype=given[0][1].dtype)
        for place, array in given:
            joined[place] = array
        return joined

    return _merge(list(records), join)


def _merge(records: list[Any], join: Callable[[list[Any]], np.ndarray]) -> Any:
    """One record of the same shape, in which `join` has made each array from those of `records`."""
    first = next((record for record in records if record is not None), None)
    if first is None or isinstance(first, np.ndarray):
        return first if first is None else join(records)
    if not isinstance(first, dict):
        parts = {f.name: [record and getattr(record, f.name) for record in records] for f in fields(first)}
        return type(first)(**{name: _merge(values, join) for name, values in parts.items()})
    given = [record or {} for record in records]
    names = dict.fromkeys(name for record in given for name in record)
    return {name: _merge([record.get(name) for record in given], join) for name in names}
