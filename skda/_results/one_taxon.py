"""The result of testing one taxon."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class AssociationResult:
    """One taxon's test.

    Attributes
    ----------
    pvalue : float
        NaN unless `status` is ``"ok"``.
    effect, se, ci_low, ci_high : float
        The signed effect on the natural-log scale, its standard error and its 95% interval. NaN
        for the any-difference test of several levels, or where the data do not determine it.
    status : str
        ``"ok"``, or why the taxon could not be tested.
    components : dict
        The p-value of each component that could be computed.
    variable, level, reference : str or None
        What was compared with what.
    unit : str or None
        What `effect` measures.
    driver : str or None
        The component that contributed most to an omnibus p-value.
    direction : str or None
        ``"up"`` or ``"down"`` overall, or ``"mixed"`` if the evidence is in spread or in parts that differ.
    effect_status : str
        ``"ok"``, ``"lower bound"``, ``"upper bound"``, ``"shrunk"``, or why there is no effect.
    mean_effect : float
        Beside the omnibus test's `effect`, the adjusted log ratio of plain means.
    prevalence, mean, n_present : dict
        For each level of a tested factor: the share of samples with the taxon, its mean share, and
        the number of samples with it.
    """

    pvalue: float
    effect: float = math.nan
    se: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    status: str = "ok"
    components: dict[str, float] = field(default_factory=dict)
    variable: str | None = None
    level: str | None = None
    reference: str | None = None
    unit: str | None = None
    driver: str | None = None
    direction: str | None = None
    effect_status: str = "ok"
    prevalence: dict[str, float] = field(default_factory=dict)
    mean: dict[str, float] = field(default_factory=dict)
    n_present: dict[str, int] = field(default_factory=dict)
    mean_effect: float = math.nan
