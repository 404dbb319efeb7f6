"""A chunk of taxa on the samples of one comparison."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skda._arrays import Floats


def smallest_positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.inf).min(axis=-1, keepdims=True)


def no_taxon_covariates(values: Floats) -> Floats:
    """An empty array, for a kernel that takes each taxon's own covariates."""
    return np.empty((len(values), 0, values.shape[-1]))


def as_taxon_covariates(abundance: Floats) -> Floats:
    """Each taxon's other measurements (taxa × measurements × samples), such as its baseline, as covariates.

    Each gives two standardised rows, so that a zero needs no pseudocount: whether it is
    positive, and its log where it is. A row that does not vary is 0.
    """
    detected = abundance > 0
    logs = np.log(np.where(detected, abundance, 1.0))
    n_detected = np.maximum(detected.sum(axis=2, keepdims=True), 1)
    logs -= detected * logs.sum(axis=2, keepdims=True) / n_detected
    rows = np.concatenate([detected - detected.mean(axis=2, keepdims=True), logs], axis=1)
    spread = rows.std(axis=2, keepdims=True)
    return rows / np.where(spread > 1e-9, spread, np.inf)


@dataclass(frozen=True)
class Taxa:
    """Taxa × samples, where every taxon has a positive value."""

    reads: Floats
    size_factor: Floats
    #: Covariates of each taxon alone: taxa × rows × samples.
    taxon_covariates: Floats
    #: Abundance before subsampling and the detection threshold, if they changed it.
    before_subsampling: Floats | None = None

    def __len__(self) -> int:
        return len(self.reads)

    def select(self, taxa: np.ndarray | slice) -> "Taxa":
        before_subsampling = None if self.before_subsampling is None else self.before_subsampling[taxa]
        return Taxa(self.reads[taxa], self.size_factor, self.taxon_covariates[taxa], before_subsampling)

    @property
    def measured(self) -> Floats:
        """Abundance as the table has it."""
        return self.abundance if self.before_subsampling is None else self.before_subsampling

    @cached_property
    def detected(self) -> Floats:
        return (self.reads > 0).astype(float)

    @cached_property
    def n_detected(self) -> Floats:
        return self.detected.sum(axis=1)

    @cached_property
    def least(self) -> Floats:
        """Each taxon's smallest positive value, as a column: one read, in most tables of counts."""
        return smallest_positive(self.reads)

    @cached_property
    def abundance(self) -> Floats:
        return self.reads / self.size_factor

    @cached_property
    def logs(self) -> Floats:
        """Log abundance, with a zero at half the taxon's smallest value in its own sample."""
        return np.log(np.maximum(self.reads, self.least / 2) / self.size_factor)

    @cached_property
    def present_logs(self) -> Floats:
        """Log abundance less its mean where the taxon is detected, and 0 elsewhere."""
        mean = np.einsum("ti,ti->t", self.logs, self.detected) / self.n_detected
        return (self.logs - mean[:, None]) * self.detected
