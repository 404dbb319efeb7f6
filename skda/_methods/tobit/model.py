"""The mixture Tobit model's parameters, priors and fits, on standardised log abundances."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from skda._arrays import Floats, Ints
from skda._design.clusters import Clusters
from skda._design.taxa import Taxa
from skda._methods.tobit.kernels import likelihood as part
from skda._methods.tobit.kernels.newton import fit_tobit

LOCATION = "location"
# Prior SDs of the standardised parameters. They stop separation; the published fit has only a trace of them.
_PRIOR_SD = {part.MEAN: 3.0, part.LOG_SD: 1.0, part.ABSENCE: 3.0, part.OUTCOME: 2.5}
_PRIOR_SD |= {part.SLOPE: 2.5, part.SHIFT: 2.5, part.LOG_NOISE: 2.5}
_TRACE_RIDGE = 1e-5
_MOST_STEPS = 300
_ROUGH_STEPS = 3  # these give nearly all the power
#: A rough fit of a large cohort uses a sample of this size, with more for each covariate.
_ROUGH_SAMPLES, _SAMPLES_PER_ROW = 1000, 100


class LogAbundance:
    """Log abundances, or a zero's detection limit, centred and scaled by each taxon's positive samples."""

    def __init__(self, taxa: Taxa, limit: Floats | float | None = None) -> None:
        self.taxon_covariates = taxa.taxon_covariates
        self.threshold = taxa.least if limit is None else limit
        if limit is None:
            self.detected = taxa.detected
            logs = taxa.logs + np.log(2) * (1 - taxa.detected)
        else:
            self.detected = (taxa.reads >= limit).astype(float)
            logs = np.log(np.maximum(taxa.reads, limit) / taxa.size_factor)
        self.count = self.detected.sum(axis=1)
        count = np.maximum(self.count, 1)
        self.centre = np.einsum("ti,ti->t", logs, self.detected) / count
        logs -= self.centre[:, None]
        self.scale = np.sqrt((np.einsum("ti,ti,ti->t", logs, logs, self.detected) + 0.1) / count)
        self.t = logs / self.scale[:, None]

    def every(self, stride: int) -> "LogAbundance":
        """Evenly spaced samples, on the same scale."""
        few = copy(self)
        few.t = np.ascontiguousarray(self.t[:, ::stride])
        few.detected = np.ascontiguousarray(self.detected[:, ::stride])
        few.taxon_covariates = np.ascontiguousarray(self.taxon_covariates[..., ::stride])
        few.count = few.detected.sum(axis=1)
        return few


@dataclass(frozen=True)
class TobitFit:
    """Parameter j multiplies row j of `rows` and then `taxon_covariates`, in the predictor `parts[j]`."""

    theta: Floats
    parts: Ints
    rows: Floats
    taxon_covariates: Floats
    ridge: Floats
    loglik: Floats
    #: Taxa × linear predictors × samples.
    scores: Floats
    #: Taxa × (`present`, `latent`) × samples.
    posterior: Floats
    information: Floats
    steps: Floats

    @cached_property
    def present(self) -> Floats:
        """The chance that the taxon is there in each sample."""
        return self.posterior[:, 0].copy()

    @cached_property
    def latent(self) -> Floats:
        """Its expected t if so."""
        return self.posterior[:, 1].copy()

    def coefficient(self, which: int) -> Floats:
        return self.theta[:, list(self.parts).index(which)]

    def _inverse_row(self, which: int) -> Floats:
        # The small ridge is for a fit that failed to converge, which must not stop the others.
        identity = np.eye(len(self.parts))
        matrix = np.nan_to_num(self.information) + 1e-9 * identity
        return np.linalg.solve(matrix, identity[list(self.parts).index(which)])

    def influence(self, which: int, clusters: Clusters) -> Floats:
        """Each subject's influence on a coefficient; their products sum to the sandwich covariance."""
        row = self._inverse_row(which)
        shared = len(self.rows)
        by_sample = np.einsum(
            "tj,tji,tji->ti", row[:, shared:], self.taxon_covariates, self.scores[:, self.parts[shared:]]
        )
        for k in np.unique(self.parts):
            used = np.flatnonzero(self.parts[:shared] == k)
            by_sample += np.einsum("tj,ji->ti", row[:, used], self.rows[used]) * self.scores[:, k]
        return clusters.totals(by_sample)

    def shrinkage(self, which: int) -> Floats:
        """How far a coefficient would move in a Newton step without the penalty."""
        return np.einsum("tj,tj->t", self._inverse_row(which), self.ridge * self.theta)


class TobitModel:
    """Without a `zero` basis there are no structural zeros. A taxon's own covariates join its mean's."""

    def __init__(self, abundance: Floats, zero: Floats | None, published: bool = False) -> None:
        self.blocks = {part.MEAN: abundance, part.LOG_SD: abundance[:1]}
        if zero is not None:
            self.blocks[part.ABSENCE] = zero
        self.published = published

    def _first_guess(self, data: LogAbundance) -> Floats:
        start = np.zeros((len(data.t), sum(map(len, self.blocks.values())) + data.taxon_covariates.shape[1]))
        zeros = 1 - (data.count + 0.5) / (data.t.shape[1] + 1)
        mean_rows = len(self.blocks[part.MEAN])
        start[:, 0] = -0.5 * zeros
        start[:, mean_rows] = 0.3 * zeros
        if part.ABSENCE in self.blocks:
            start[:, mean_rows + 1] = logit(0.8 * zeros)
        return start

    def fit_abundance(
        self, data: LogAbundance, max_steps: int = _MOST_STEPS, start: Floats | None = None
    ) -> TobitFit:
        """Fit abundance and absence alone, which is the null model."""
        if start is None:
            start = self._first_guess(data)
        return self._fit(
            data,
            self.blocks,
            {part.MEAN: data.taxon_covariates},
            None,
            part.NO_OUTCOME,
            start,
            0.02,
            max_steps,
        )

    def fit_joint(
        self,
        data: LogAbundance,
        null: TobitFit,
        outcome: Floats,
        kind: int,
        basis: Floats,
        taxon_covariates: Floats,
    ) -> TobitFit:
        """Add the outcome's model on `basis` and each taxon's `taxon_covariates`."""
        blocks = self.blocks | {part.OUTCOME: basis, part.SLOPE: basis[:1]}
        if part.ABSENCE in blocks:
            blocks[part.SHIFT] = basis[:1]
        if kind == part.CONTINUOUS:
            blocks[part.LOG_NOISE] = basis[:1]
        start = np.zeros(
            (
                len(data.t),
                sum(map(len, blocks.values())) + data.taxon_covariates.shape[1] + taxon_covariates.shape[1],
            )
        )
        shared = len(null.rows)
        start[:, :shared] = null.theta[:, :shared]
        if kind == part.BINARY:
            start[:, shared : shared + len(basis)] = 4 * basis @ (outcome - 0.5) / len(outcome)
        taxon_blocks = {part.MEAN: data.taxon_covariates, part.OUTCOME: taxon_covariates}
        return self._fit(data, blocks, taxon_blocks, outcome, kind, start, 1e-9 if self.published else 1e-5)

    def _fit(
        self,
        data: LogAbundance,
        blocks: dict[int, Floats],
        taxon_blocks: dict[int, Floats],
        outcome: Floats | None,
        kind: int,
        theta: Floats,
        tol: float,
        max_steps: int = _MOST_STEPS,
    ) -> TobitFit:
        rows = np.concatenate(list(blocks.values()))
        taxon_covariates = np.concatenate(list(taxon_blocks.values()), axis=1)
        sizes = [block.shape[-2] for block in [*blocks.values(), *taxon_blocks.values()]]
        parts = np.repeat([*blocks, *taxon_blocks], sizes)
        ridge = np.array([_TRACE_RIDGE if self.published else _PRIOR_SD[k] ** -2 for k in parts])
        least_error = data.count * (1e-8 if self.published else 1e-3)
        loglik, scores, latent, information, steps = fit_tobit(
            data.t,
            data.detected,
            outcome,
            kind,
            rows,
            taxon_covariates,
            parts,
            ridge,
            least_error,
            tol,
            max_steps,
            theta,
        )
        return TobitFit(
            theta, parts, rows, taxon_covariates, ridge, loglik, scores, latent, information, steps
        )


def location_score(basis: Floats, data: LogAbundance, rough: bool) -> Floats:
    """The score for the mean log abundance, under a constant chance of absence.

    Covariates of absence as well would compete with those of abundance for the same zeros.
    """
    steps = _ROUGH_STEPS if rough else _MOST_STEPS
    start = None
    stride = basis.shape[1] // (_ROUGH_SAMPLES + _SAMPLES_PER_ROW * len(basis))
    if rough and stride > 1:
        few = np.ascontiguousarray(basis[:, ::stride])
        start = TobitModel(few, few[:1]).fit_abundance(data.every(stride), steps).theta
        steps = 1
    return TobitModel(basis, basis[:1]).fit_abundance(data, steps, start).scores[:, part.MEAN].copy()
