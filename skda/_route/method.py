"""What the analysis asks of a method."""

from abc import ABC, abstractmethod
from typing import Any

from skda._design.model.facts import MethodFacts
from skda._design.taxa import Taxa
from skda._inference.null_model import NullModel
from skda._route.findings import Findings


class Method(ABC):
    """Prepared for one design. Workers call `fit_null` and `test` on chunks; `conclude` sees the table."""

    #: The null model of its calibrated tests, if it has any.
    null: NullModel | None = None

    def fit_null(self, taxa: Taxa) -> Any:
        """The fits under the null hypothesis, which do not involve the tested variable."""
        return None

    @abstractmethod
    def test(self, taxa: Taxa, null_fit: Any, effects: bool) -> Findings:
        """Without `effects`, only p-values are wanted."""

    def conclude(self, findings: Findings) -> Findings:
        """Borrow across the tested taxa."""
        return findings

    @abstractmethod
    def facts(self, n_taxa: int) -> MethodFacts:
        """The method and its settings, as it was applied to so many taxa."""
