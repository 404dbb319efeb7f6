"""What was found for one variable, before it is corrected and becomes rows of the table of results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from skda._design.model.description import DesignSummary
from skda._design.model.study import Study
from skda._inputs.table.measures import GroupSummary
from skda._inputs.table.sums import Rank
from skda._route.findings import Findings


@dataclass(frozen=True)
class Outcome:
    """At one rank, in one subset, and in one cohort or all.

    Mappings are by each contrast's key, and have the whole variable under None.
    """

    subset: str
    rank: Rank
    study: Study
    summary: DesignSummary
    findings: Mapping[str | None, Findings]
    #: What the samples hold of each taxon: at each level of the variable, and under None in all.
    counts: Mapping[str | None, GroupSummary]
    #: The p-value and R² of the community test, which are worked out when first read.
    community: Mapping[str | None, tuple[float, float]]
    #: For a meta-analysis: its cohorts' studies, and the columns that say how far they agree.
    cohorts: Sequence[Study] = ()
    agreement: Mapping[str | None, dict[str, np.ndarray]] = field(default_factory=dict)
